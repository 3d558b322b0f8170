package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/report"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func workloadsCommand() *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use: "workloads [PLAN [LANE]]", Short: "List workloads and their settings, or preview a lane's cases", Args: cobra.MaximumNArgs(2),
		Long: `List the built-in workloads and their settings. Given a plan, show each lane's workload and its first cases; this
runs the plan's plugins. No server is launched, so lengths in tokens are estimates.`,
		Example: "  orchestrator workloads\n  orchestrator workloads plan.yaml chat --count 10",
	}
	flags.add(cmd)
	count, asJSON := cmd.Flags().Uint16("count", 3, "how many cases to show"), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, out := cmd.Context(), workloadPrinter{report.NewTerminal(os.Stdout), *asJSON}
		if len(args) == 0 {
			return out.builtins(ctx)
		}
		p, err := flags.load(ctx, args[0])
		if err != nil {
			return err
		}
		lanes, err := previewedLanes(p.schedule, append(args, "")[1])
		for i := 0; i < len(lanes) && err == nil; i++ {
			err = out.preview(ctx, p, lanes[i], max(1, int(*count)))
		}
		return errors.Join(out.Flush(), badInput(err))
	}
	return cmd
}

// previewedLanes takes the first lane of each workload, among those under a name.
func previewedLanes(schedule *pb.Schedule, name string) (lanes []*pb.Lane, err error) {
	var names []string
	for _, lane := range schedule.Lanes {
		repeats := len(lanes) > 0 && lanes[len(lanes)-1].Workload.String() == lane.Workload.String()
		if names = append(names, lane.Name); !repeats && (name == "" || strings.HasPrefix(lane.Name+"/", name+"/")) {
			lanes = append(lanes, lane)
		}
	}
	if len(lanes) == 0 {
		err = fmt.Errorf("no lane is named %q%s", name, text.Suggest(name, names))
	}
	return lanes, err
}

type workloadPrinter struct {
	*report.Terminal
	json bool
}

func (p workloadPrinter) builtins(ctx context.Context) error {
	all := workload.Builtins("")
	for _, name := range slices.Sorted(maps.Keys(all)) {
		description, err := all[name].Describe(ctx)
		if err == nil && p.json {
			err = printMessage(description)
		} else if err == nil {
			p.Table(settingsTable(description))
		}
		if err != nil {
			return err
		}
	}
	return p.Flush()
}

func settingsTable(d *plugins.Description) *report.Table {
	t := &report.Table{Title: strings.TrimSuffix(d.Name+": "+d.Summary, ": "), Header: []string{"setting", "default", "meaning"}}
	for _, setting := range d.Settings {
		t.Rows = append(t.Rows, []string{setting.Name, setting.DefaultJson, setting.Doc})
	}
	return t
}

func (p workloadPrinter) preview(ctx context.Context, plan *checkedPlan, lane *pb.Lane, count int) error {
	description, cases, err := workload.Preview(ctx, plan.schedule, lane, plan.dir)
	if failure, ok := errors.AsType[*workload.Error](err); ok && len(failure.Stderr) > 0 {
		return fmt.Errorf("%w; its output ends:\n%s", err, failure.Stderr)
	} else if err != nil {
		return err
	}
	t := &report.Table{Title: "The first cases of lane " + lane.Name, Header: []string{"case", "category", "max tokens", "request"}}
	for _, c := range cases[:min(count, len(cases))] {
		if t.Rows = append(t.Rows, []string{c.Id, c.Category, fmt.Sprint(c.Request.MaxTokens), text.Clip(opening(c.Request), 240)}); p.json {
			err = errors.Join(err, printMessage(c))
		}
	}
	if !p.json && lane.Workload.Use == "" {
		p.Table(settingsTable(description))
	}
	if !p.json {
		p.Table(t)
	}
	return err
}

func opening(r *plugins.Request) string {
	parts := []string{r.Prompt}
	for _, message := range r.Messages {
		parts = append(parts, message.Role+": "+message.Content)
	}
	if len(r.TokenIds) > 0 {
		parts = append(parts, fmt.Sprint(r.TokenIds))
	}
	if r.Path != "" {
		parts = append(parts, "POST", r.Path, r.BodyJson)
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}
