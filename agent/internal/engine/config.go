package engine

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/serving/dialect"
)

// IsRouter reports whether a worker answers for the server's engine.
func (s *Server) IsRouter() bool { return s.worker != nil }

// Config gives the configuration that the engine resolved. A page that does not answer adds nothing.
func (s *Server) Config(ctx context.Context) []dialect.Entry {
	entries := []dialect.Entry{
		{Name: "engine", Value: s.Dialect.Name}, {Name: "version", Value: s.Version},
		{Name: "model_id", Value: s.Model},
	}
	for _, page := range s.Dialect.Config.Pages {
		content, _ := s.Get(ctx, s.route(page.Route))
		if document, err := fastjson.ParseBytes(content); err == nil {
			entries = append(entries, flatten("", document.Get(page.Root...))...)
		}
	}
	if s.Dialect.Config.GaugeSuffix != "" {
		pages, _ := s.MetricsPages(ctx)
		for _, page := range pages {
			content, _ := s.Get(ctx, page)
			entries = append(entries, gaugeLabels(content, s.Dialect.Config.GaugeSuffix)...)
		}
	}
	return slices.DeleteFunc(entries, s.Dialect.Config.Ignores)
}

// flatten joins the keys of nested objects with dots. A list is one value.
func flatten(name string, value *fastjson.Value) (entries []dialect.Entry) {
	switch {
	case value == nil:
	case value.Type() == fastjson.TypeObject:
		value.GetObject().Visit(func(key []byte, member *fastjson.Value) {
			entries = append(entries, flatten(strings.TrimPrefix(name+"."+string(key), "."), member)...)
		})
	case value.Type() == fastjson.TypeString:
		entries = append(entries, dialect.Entry{Name: name, Value: string(value.GetStringBytes())})
	default:
		entries = append(entries, dialect.Entry{Name: name, Value: value.String()})
	}
	return entries
}

// gaugeLabels gives the labels of the gauges whose names end in a suffix.
func gaugeLabels(page []byte, suffix string) (entries []dialect.Entry) {
	var wanted []byte
	for line := range bytes.Lines(page) {
		if bytes.Contains(line, []byte(suffix+"{")) {
			wanted = append(wanted, line...)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	// What was read before a bad line still counts.
	families, _ := parser.TextToMetricFamilies(bytes.NewReader(wanted))
	for _, family := range families {
		for _, series := range family.Metric {
			for _, label := range series.Label {
				// This one numbers the data-parallel ranks.
				if label.GetName() != "engine" {
					entries = append(entries, dialect.Entry{Name: label.GetName(), Value: label.GetValue()})
				}
			}
		}
	}
	return entries
}
