package plans

import (
	"slices"

	"github.com/invopop/jsonschema"

	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// acceptance is a finding's code, or {code, lane, metric}.
type acceptance struct {
	Code   string `json:"code"`
	Lane   string `json:"lane"`
	Metric string `json:"metric"`
}

func (a *acceptance) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	if n.Kind != decoder.Mapping {
		d.Decode(n, &a.Code)
		return
	}
	d.DecodeFields(n, a)
	if !d.Given(&a.Code) {
		d.Lacks(a, "accept needs a finding's code")
	}
}

func (acceptance) schema() *jsonschema.Schema {
	codes := oneOf(acceptableCodes())
	narrowed := closedObject("code")
	narrowed.Properties.Set("code", orVariable(codes))
	narrowed.Properties.Set("lane", anyScalar())
	narrowed.Properties.Set("metric", anyScalar())
	return orVariable(codes, narrowed)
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
		if successor := finding.Current(finding.Code(a.Code)); string(successor) != a.Code {
			l.warn("accept: the finding %s is now %s; write that in its place", a.Code, successor)
		} else if l.Given(&a.Code) {
			l.checkAcceptable(&a.Code)
		}
		if l.Given(&a.Lane) && !canary.IsLane(a.Lane) {
			l.lanesNamed(&a.Lane)
		}
		if l.Given(&a.Metric) && a.Metric != metric.Failures.Name && metric.Find(a.Metric) == nil {
			names := slices.Concat(metric.Names(), []string{metric.Failures.Name})
			l.Fault(&a.Metric, "unknown metric %q%s", a.Metric, l.Suggest(a.Metric, names))
		}
		l.schedule.Accept = append(l.schedule.Accept, &pb.Acceptance{Code: a.Code, Lane: a.Lane, Metric: a.Metric})
	}
}

func (l *loader) checkAcceptable(code *string) {
	kind, known := finding.Lookup(finding.Code(*code))
	switch {
	case !known:
		l.Fault(code, "unknown finding %q%s", text.Clip(*code, 60), l.Suggest(*code, acceptableCodes()))
	case kind.Final:
		l.Fault(code, "no plan can accept %s. %s", *code, kind.Remedy)
	}
}
