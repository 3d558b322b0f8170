package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/results/render"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func workloadsCommand() *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use:   "workloads [PLAN [LANE]]",
		Short: "List workloads and their settings, or preview a lane's cases",
		Args:  cobra.MaximumNArgs(2),
		Long: `List the built-in workloads and their settings. Given a plan, show each lane's workload and its first
cases; this runs the plan's plugins. No server is launched, so lengths in tokens are estimates.`,
		Example: examples("workloads", "workloads plan.yaml chat --count 10"),
	}
	flags.add(cmd)
	count := cmd.Flags().Uint16("count", 3, "how many cases to show")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		out := workloadPrinter{Terminal: render.NewTerminal(os.Stdout), json: *asJSON}
		if len(args) == 0 {
			return out.builtins(ctx)
		}
		p, err := flags.load(ctx, args[0])
		if err != nil {
			return err
		}
		err = out.previews(ctx, p, argumentOr(args, 1, ""), max(1, int(*count)))
		return errors.Join(out.Flush(), badInput(err))
	}
	return cmd
}

// previewedLanes takes the first lane of each workload, among those under a name.
func previewedLanes(schedule *pb.Schedule, name string) ([]*pb.Lane, error) {
	var lanes []*pb.Lane
	var names []string
	for _, lane := range schedule.Lanes {
		names = append(names, lane.Name)
		if name == "" || strings.HasPrefix(lane.Name+"/", name+"/") {
			lanes = append(lanes, lane)
		}
	}
	if len(lanes) == 0 {
		return nil, fmt.Errorf("no lane is named %q%s", name, text.Suggest(name, names))
	}
	return slices.CompactFunc(lanes, func(a, b *pb.Lane) bool { return proto.Equal(a.Workload, b.Workload) }), nil
}

type workloadPrinter struct {
	*render.Terminal
	json bool
}

func (p workloadPrinter) builtins(ctx context.Context) error {
	all := workload.Builtins("")
	var descriptions []*plugins.Description
	for _, name := range slices.Sorted(maps.Keys(all)) {
		description, err := all[name].Describe(ctx)
		if err != nil {
			return err
		}
		descriptions = append(descriptions, description)
	}
	if p.json {
		return printMessages(descriptions)
	}
	for _, description := range descriptions {
		p.Table(settingsTable(description))
	}
	return p.Flush()
}

func settingsTable(d *plugins.Description) *page.Table {
	t := page.NewTable(strings.TrimSuffix(d.Name+": "+d.Summary, ": "),
		page.Text("setting", "default", "meaning"))
	for _, setting := range d.Settings {
		t.Add(setting.Name, setting.DefaultJson, setting.Doc)
	}
	return t
}

func (p workloadPrinter) previews(ctx context.Context, plan *checkedPlan, laneName string, count int) error {
	lanes, err := previewedLanes(plan.schedule, laneName)
	if err != nil {
		return err
	}
	for _, lane := range lanes {
		if err := p.preview(ctx, plan, lane, count); err != nil {
			return err
		}
	}
	return nil
}

func (p workloadPrinter) preview(ctx context.Context, plan *checkedPlan, lane *pb.Lane, count int) error {
	preview, err := workload.Preview(ctx, plan.schedule, lane, plan.dir, count)
	if failure, ok := errors.AsType[*workload.Error](err); ok && len(failure.Stderr) > 0 {
		return fmt.Errorf("%w; its output ends:\n%s", err, failure.Stderr)
	}
	if err != nil {
		return err
	}
	if p.json {
		for _, warning := range noticeTexts(preview.Notices) {
			warn(warning)
		}
		return printMessages(preview.Cases)
	}
	if lane.Workload.Use == "" {
		p.Table(settingsTable(preview.Description))
	}
	t := page.NewTable("The first cases of lane "+lane.Name,
		page.Text("case", "category", "max tokens", "request"))
	for _, c := range preview.Cases {
		maxTokens := fmt.Sprint(c.Request.MaxTokens)
		if lane.Endpoint == pb.Endpoint_ENDPOINT_EMBEDDINGS {
			maxTokens = ""
		}
		t.Add(c.Id, c.Category, maxTokens, cases.Describe(c.Request))
	}
	p.Table(t)
	if len(preview.Sessions) > 0 {
		p.Table(sessionsTable(preview))
	}
	p.List("Warnings", noticeTexts(preview.Notices))
	return nil
}

func sessionsTable(preview *workload.Previewed) *page.Table {
	t := page.NewTable("Their sessions, with their sub-agents", page.Text(
		"case", "requests", "sub-agents", "think time", "longest prompt", "prompt tokens", "reusable"))
	for _, s := range preview.Sessions {
		reusable := fmt.Sprintf("%.1f%%", 100*float64(s.ReusableTokens)/float64(max(1, s.PromptTokens)))
		t.Add(s.ID, strconv.Itoa(s.Requests), strconv.Itoa(s.Subagents), s.ThinkTime.Round(time.Millisecond).String(),
			strconv.Itoa(s.LongestPrompt), strconv.Itoa(s.PromptTokens), reusable)
	}
	return t
}
