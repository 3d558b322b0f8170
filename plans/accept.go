package plans

import (
	"reflect"
	"slices"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// acceptance is a finding's code, or {code, lane, metric}.
type acceptance struct {
	Code   string `json:"code"`
	Lane   string `json:"lane"`
	Metric string `json:"metric"`
}

func (a *acceptance) decode(l *loader, n *node) {
	if n.kind != mapping {
		l.decode(n, &a.Code)
		return
	}
	l.decodeStruct(n, reflect.ValueOf(a).Elem())
	if !l.given(&a.Code) {
		l.lacks(a, "accept needs a finding's code")
	}
}

// acceptableCodes lists the findings that a plan can accept.
func acceptableCodes() []string {
	var codes []string
	for _, kind := range finding.Kinds() {
		if !kind.Final {
			codes = append(codes, string(kind.Code))
		}
	}
	return codes
}

func (l *loader) expandAccept(accepted []acceptance) {
	for i := range accepted {
		a := &accepted[i]
		if l.given(&a.Code) {
			l.checkAcceptable(&a.Code)
		}
		if l.given(&a.Lane) {
			l.lanesNamed(&a.Lane)
		}
		if l.given(&a.Metric) && a.Metric != finding.FailuresGuard && metric.Find(a.Metric) == nil {
			names := slices.Concat(metric.Names(), []string{finding.FailuresGuard})
			l.fault(&a.Metric, "unknown metric %q%s", a.Metric, text.Suggest(a.Metric, names))
		}
		l.schedule.Accept = append(l.schedule.Accept, &pb.Acceptance{Code: a.Code, Lane: a.Lane, Metric: a.Metric})
	}
}

func (l *loader) checkAcceptable(code *string) {
	kind, known := finding.Lookup(finding.Code(*code))
	switch {
	case !known:
		l.fault(code, "unknown finding %q%s", text.Clip(*code, 60), text.Suggest(*code, acceptableCodes()))
	case kind.Final:
		l.fault(code, "no plan can accept %s. %s", *code, kind.Remedy)
	}
}
