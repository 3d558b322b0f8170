package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

var noiseSources = map[document.NoiseSource]string{
	document.FromLaunches: "the launches",
	document.FromHost:     "the host changing over time",
	document.FromRequests: "the requests",
}

// routes lists the ways to a decision, cheapest first.
func (r result) routes() (steps []page.Step) {
	extends := func(route document.Route) bool { return route.Way == document.MoreBlocks }
	for _, route := range r.Routes {
		if extends(route) {
			steps = append(steps, r.extension(routeCost(route)))
		} else {
			steps = append(steps, page.Step{Purpose: newExperiment(route)})
		}
	}
	for i := 1; i < len(steps); i++ {
		steps[i].Purpose = "or " + steps[i].Purpose
	}
	if len(steps) > 1 {
		steps[0].Purpose = "the cheapest way: " + steps[0].Purpose
	}
	if r.Extend != nil && !slices.ContainsFunc(r.Routes, extends) {
		steps = append(steps, r.extension(onOneAgent(r.Extend.Minutes)))
	}
	return steps
}

func routeCost(route document.Route) string {
	where := "on one agent"
	if route.GPUs > 0 {
		where = "of GPU time"
	}
	gpus := float64(max(1, route.GPUs))
	likely, most := minutes(gpus*route.Minutes), minutes(gpus*route.MaxMinutes)
	if likely == most {
		return fmt.Sprintf("about %s %s", likely, where)
	}
	return fmt.Sprintf("about %s %s, and %s at most", likely, where, most)
}

func onOneAgent(time document.Number) string {
	if !time.Known() {
		return ""
	}
	return fmt.Sprintf("up to %s on one agent", minutes(float64(time)))
}

func newExperiment(route document.Route) string {
	keys := []string{fmt.Sprint("blocks: ", route.Blocks)}
	if route.MinBlocks < route.Blocks {
		keys[0] = fmt.Sprintf("blocks: {min: %d, max: %d}", route.MinBlocks, route.Blocks)
	}
	for _, lane := range slices.Sorted(maps.Keys(route.Iterations)) {
		keys = append(keys, fmt.Sprintf("iterations: %d in lane %s", route.Iterations[lane], lane))
	}
	how := "measure for longer"
	if route.Way == document.LaunchTogether {
		how = "if the servers fit at once, let them take turns"
		keys = slices.Insert(keys, 0, "launch: together")
	}
	return fmt.Sprintf("%s (%s): submit again with %s", how, routeCost(route), strings.Join(keys, ", "))
}

// hostNoise is null in a document from before it was told apart, which has no source.
func hostNoise(n *document.Noise) document.Number {
	if n.Source == "" {
		return document.Null
	}
	return n.Host
}
