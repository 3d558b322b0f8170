package diagnose

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// settingsFrom reads "argument:-np=4; worker/1 env:KEY=(hidden)#7@2", with a hash after # and its key after @.
func settingsFrom(written string) (all []*pb.Settings) {
	for item := range strings.SplitSeq(written, "; ") {
		record := &pb.Settings{}
		if process, rest, named := strings.Cut(item, " "); named {
			record.Process, item = process, rest
		}
		item, key, _ := strings.Cut(item, "@")
		item, hash, _ := strings.Cut(item, "#")
		kind, item, _ := strings.Cut(item, ":")
		name, value, _ := strings.Cut(item, "=")
		setting := &pb.Setting{
			Kind: pb.SettingKind(pb.SettingKind_value["SETTING_KIND_"+strings.ToUpper(kind)]), Name: name,
			Value: strings.ReplaceAll(value, ",", document.ValueSeparator),
		}
		number, _ := strconv.Atoi(hash)
		if setting.Kind == libraryKind {
			setting.Checksum = uint32(number)
		} else {
			setting.Seal = uint32(number)
		}
		number, _ = strconv.Atoi(key)
		record.SealKey = uint32(number)
		record.Settings = []*pb.Setting{setting}
		all = append(all, record)
	}
	return all
}

// launchesWith makes ABBA blocks of the launches' settings.
func launchesWith(launches ...string) *tally.Collector {
	c := &tally.Collector{Schedule: &pb.Schedule{Arms: []*pb.Arm{{Name: "a"}, {Name: "b"}}}}
	var attempt *pb.Attempt
	for i, written := range launches {
		if i%4 == 0 {
			attempt = &pb.Attempt{}
		}
		c.Launches = append(c.Launches, &tally.Launch{
			Incarnation: &pb.Incarnation{Arm: uint32((i + 1) / 2 % 2)}, Attempt: attempt, Record: &pb.Launch{},
			Stop: &pb.Stop{Settings: settingsFrom(written)},
		})
	}
	return c
}

func abba(a, b string) []string { return []string{a, b, b, a} }

func changesInWords(c *tally.Collector) string {
	found, _ := changes(c)
	var all []string
	for _, change := range found {
		words := fmt.Sprintf("%s %s>%s", change.Name, change.Baseline, change.Value)
		if len(change.Processes) > 0 {
			words += fmt.Sprint(" in ", change.Processes)
		}
		if change.SameAs != "" {
			words += " as " + change.SameAs
		}
		if change.Indirect {
			words += " indirect"
		}
		all = append(all, words)
	}
	return strings.Join(all, "; ")
}

func TestOnlyWhatIsSteadyInAnArmAndDiffersBetweenArmsIsAChange(t *testing.T) {
	for name, c := range map[string]struct {
		launches []string
		want     string
	}{
		"equal arms":    {abba("env:N=1", "env:N=1"), ""},
		"a value":       {abba("env:N=1", "env:N=2"), "N 1>2"},
		"an empty one":  {abba("env:X=1", "env:X=1; env:N="), `N >""`},
		"a seed":        {[]string{"env:N=1", "env:N=2", "env:N=3", "env:N=4"}, ""},
		"a clock":       {[]string{"env:N=1", "env:N=2", "env:N=2", "env:N=3"}, ""},
		"one pair only": {[]string{"env:N=1", "env:N=2"}, ""},
		"a fixed port":  {abba("config:port=1", "config:port=2"), ""},
		"another host":  {abba("argument:--host=10.0.0.1", "argument:--host=b"), ""},
		"host memory":   {abba("env:X=1", "env:X=1; env:REGISTER_HOST=1"), "REGISTER_HOST >1"},
		"a helper's program": {
			abba("argument:executable=vllm", "argument:executable=vllm,perl"), "executable vllm>vllm, perl indirect",
		},
		"noise that only one arm has": {
			[]string{"env:X=1", "env:X=1; env:N=2", "env:X=1; env:N=3", "env:X=1"}, "N >" + document.Varies,
		},
		"unlike hosts":           {append(abba("env:N=8", "env:N=8"), abba("env:N=4", "env:N=4")...), ""},
		"on one host only":       {append(abba("env:N=8", "env:N=1"), abba("env:N=4", "env:N=4")...), ""},
		"on each of them":        {append(abba("env:N=8", "env:N=1"), abba("env:N=4", "env:N=1")...), "N 4 or 8>1"},
		"a hidden value":         {abba("env:K=(hidden)#1", "env:K=(hidden)#3"), "K (hidden)>(hidden)"},
		"sealed on other agents": {abba("env:K=(hidden)#1@1", "env:K=(hidden)#3@2"), ""},
		"a copy of a file":       {abba("argument:-m=a#1", "argument:-m=b#1"), ""},
		"a copy of a library":    {abba("library:l=1#5", "library:l=#5"), ""},
		"a rebuilt library": {
			abba("library:l=1#5", "library:l=1#6"), "l 1 (checksum 00000005)>1 (checksum 00000006)",
		},
		"a kind that was not seen": {abba("env:X=1; package:p=1", "env:X=1"), ""},
		"another engine": {
			abba("config:engine=vllm; config:dtype=a", "config:engine=sglang; config:page=1"), "engine vllm>sglang",
		},
	} {
		Equal(t, name, changesInWords(launchesWith(c.launches...)), c.want)
	}
}

func TestChangesComeByLikelyCauseAndAreNamedOnce(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{
			"config:n_ctx=1; config:total_slots=4; argument:-np=4; argument:script=a",
			"config:n_ctx=8; config:total_slots=2; argument:-np=2; argument:script=b",
			"-np 4>2; n_ctx 1>8; script a>b indirect; total_slots 4>2 as -np",
		},
		{
			"argument:x=1; config:enable_prefix_caching=True",
			"argument:x=1; argument:--no-enable-prefix-caching=(set); config:enable_prefix_caching=False",
			"enable_prefix_caching True>False; --no-enable-prefix-caching >(set) as enable_prefix_caching",
		},
		{"config:a=true; config:b=true", "config:a=false; config:b=false", "a true>false; b true>false"},
		{"config:a=1; config:b=1", "config:a=2; config:b=2", "a 1>2; b 1>2"},
		{"env:N=9; library:c=6; library:mkl=2", "env:N=1; library:c=6", "N 9>1; mkl 2> indirect"},
		{
			"env:PYTHONPATH=/a; package:idna=1; package:vllm=3; config:version=3; library:vllm/*.so=#1",
			"env:PYTHONPATH=/b; package:idna=2; package:vllm=4; config:version=4; library:vllm/*.so=#2",
			"vllm 3>4; idna 1>2; PYTHONPATH /a>/b indirect; vllm/*.so checksum 00000001>checksum 00000002 indirect; " +
				"version 3>4 as vllm",
		},
	} {
		Equal(t, c.b, changesInWords(launchesWith(abba(c.a, c.b)...)), c.want)
	}
}

func TestAChangeNamesTheProcessesThatHaveIt(t *testing.T) {
	fleet := func(threads ...int) string {
		written := "router/0 env:N=0"
		for i, count := range threads {
			written += fmt.Sprintf("; worker/%d env:N=%d; worker/%[1]d config:engine=vllm", i, count)
		}
		return written
	}
	Equal(t, "one", changesInWords(launchesWith(abba(fleet(2, 2, 2), fleet(2, 2, 1))...)), "N 2>1 in [worker/2]")
	Equal(t, "a role", changesInWords(launchesWith(abba(fleet(2, 2), fleet(1, 1, 1))...)), "N 2>1 in [worker]")

	c := launchesWith(abba("env:N=2; config:engine=vllm", fleet(1, 1))...)
	c.Schedule.Arms[1].Roles = []*pb.ArmRole{
		{Name: "router", Replicas: 1, Nodes: 1}, {Name: "worker", Replicas: 2, Nodes: 1},
	}
	Equal(t, "against a plain arm", changesInWords(c), "processes 1 server>1 router + 2 worker; N 2>1")
}

func TestTheDriverIsThatOfTheProcessesHost(t *testing.T) {
	c := launchesWith(abba("w/0 env:N=1", "w/0 env:N=1")...)
	for _, l := range c.Launches {
		gpus := []*pb.Gpu{{Driver: fmt.Sprint(570 + l.Arm)}}
		l.Record.Processes = []*pb.Process{{Name: "w/0", Host: &pb.Host{Gpus: gpus}}}
	}
	Equal(t, "changes", changesInWords(c), "GPU driver 570>571")
}

func TestWhatCouldNotBeSeenIsSaid(t *testing.T) {
	c := launchesWith(abba("config:n=1", "config:n=2")...)
	c.Schedule.Arms[0].Url = "http://server"
	c.Launches[1].Stop.Settings[0].Unseen = pb.Unseen_UNSEEN_CONTAINER
	found, notes := changes(c)
	Equal(t, "changes", len(found), 1)
	Equal(t, "notes", len(notes), 2)
	Says(t, notes, "Arm a has a url", "Arm b runs in a container")

	for _, l := range c.Launches {
		l.Stop = nil
	}
	found, notes = changes(c)
	Equal(t, "of records without settings", len(found)+len(notes), 0)
}
