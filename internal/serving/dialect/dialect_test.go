package dialect

import (
	"encoding/json"
	"path"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestEveryDialectCanBeFoundAndUsed(t *testing.T) {
	for _, d := range All() {
		named, _ := Named(d.Name)
		Equal(t, "the owner of the first dialect named "+d.Name, named.Owner, d.Owner)
		owned, found := OwnedBy(d.Owner)
		Equal(t, d.Name+" is found by its owner", found && owned.Name == d.Name, d.Owner != "")
		Equal(t, d.Name+" names its version's field", d.VersionField != "", len(d.VersionRoutes) > 0)
		Equal(t, d.Name+" has an owner or a version route", d.Owner != "" || len(d.VersionRoutes) > 0, true)
		Equal(t, d.Name+" has counters and no page", len(d.Counters.Roles) > 0 && d.MetricsRoute == "", false)
		for _, fields := range d.TokenIDs {
			Equal(t, fields+" is JSON", json.Valid([]byte(fields)), true)
		}
		for _, pattern := range d.Counters.Work {
			_, err := path.Match(pattern, "")
			Must(t, err)
		}
	}
}

func TestTheReleasedNamesRemain(t *testing.T) {
	Says(t, Names(), "vllm", "sglang", "llamacpp", "trtllm", "ollama", "openai")
}

func TestCountersAreKnownByTheirNamesBehindAnyServer(t *testing.T) {
	dynamo, _ := Named("dynamo")
	for _, c := range []struct {
		server     Dialect
		page, want string
	}{
		{Generic, "sglang:num_requests_total", "sglang:num_requests_total"},
		{Generic, "router_requests_total", ""},
		{dynamo, "", "dynamo_frontend_requests_total"},
		{dynamo, "dynamo_frontend_requests_total vllm:num_preemptions_total", "dynamo_frontend_requests_total"},
		{dynamo, "vllm:num_preemptions_total", "vllm:request_success_total"},
	} {
		counters := c.server.CountersOn(func(name string) bool { return strings.Contains(c.page, name) })
		Equal(t, "the count of requests beside "+c.page, counters.Roles[metric.RoleRequests], c.want)
	}
}
