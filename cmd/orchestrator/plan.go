package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/starter"
	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/results/listing"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/system/workdir"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/plans"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// planFlags change a plan from the command line.
type planFlags struct {
	part partFlags
	set  assignments
	aa   bool
	// listOnly is set for a study, which chooses among the plan's arms.
	listOnly bool
	// selection is for a study that brings values of its own.
	selection *pb.Selection
}

func (f *planFlags) add(cmd *cobra.Command) {
	f.set = assignments{}
	cmd.Flags().Var(f.set, "set", "override one of the plan's vars")
	cmd.Flags().BoolVar(&f.aa, "aa", false, "run the baseline against itself, to show the rig's noise")
}

// checkedPlan is a plan with no fault that this machine can see.
type checkedPlan struct {
	*pb.Plan
	dir      string
	schedule *pb.Schedule
	// shapes describes the built-in workloads.
	shapes map[string]*plugins.Shape
}

func (f *planFlags) load(ctx context.Context, path string) (*checkedPlan, error) {
	return unlessInterrupted(ctx, func() (*checkedPlan, error) {
		plan, err := plans.Read(path)
		if err != nil {
			return nil, badInput(err)
		}
		plan.Set = f.set
		plan.Aa = f.aa
		plan.Selection, err = f.part.selection()
		if err != nil {
			return nil, badInput(err)
		}
		plan.Selection = cmp.Or(f.selection, plan.Selection)
		dir, err := workdir.FolderOf(path)
		if err != nil {
			return nil, badInput(err)
		}
		return checkPlanWith(ctx, plan, dir, plans.Options{ListOnly: f.listOnly})
	})
}

func checkPlan(ctx context.Context, plan *pb.Plan, dir string) (*checkedPlan, error) {
	return checkPlanWith(ctx, plan, dir, plans.Options{})
}

func checkPlanWith(ctx context.Context, plan *pb.Plan, dir string, options plans.Options) (*checkedPlan, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := &checkedPlan{Plan: plan, dir: dir, shapes: map[string]*plugins.Shape{}}
	inspect := func(w *pb.Workload) *plugins.Shape {
		shape := workload.Inspect(ctx, w, dir)
		p.shapes[w.String()] = shape
		return shape
	}
	options.Seed = rand.Uint64N(1 << 32)
	options.CheckWorkload = inspect
	options.CheckLane = workload.CheckLane
	p.schedule, err = plans.Load(plan, dir, options)
	if err == nil {
		p.warnOfWorkloads()
	}
	return p, err
}

// warnOfWorkloads adds what the analysis will say of the workloads, once for each.
func (p *checkedPlan) warnOfWorkloads() {
	for _, lane := range p.schedule.Lanes {
		for _, warning := range noticeTexts(workload.Notices(p.shapeOf(lane))) {
			if !slices.Contains(p.schedule.Warnings, warning) {
				p.schedule.Warnings = append(p.schedule.Warnings, warning)
			}
		}
	}
}

func noticeTexts(notices []*pb.Notice) []string {
	var texts []string
	for _, notice := range notices {
		texts = append(texts, fmt.Sprintf("%s [%s]", notice.Message, notice.Code))
	}
	return texts
}

func (p *checkedPlan) requests(lane *pb.Lane, phase *pb.Phase) int {
	shape := p.shapeOf(lane)
	if shape == nil && phase.Requests == 0 {
		return 0
	}
	return workload.Requests(lane, phase, shape)
}

func (p *checkedPlan) shapeOf(lane *pb.Lane) *plugins.Shape { return p.shapes[lane.Workload.String()] }

func validateCommand() *cobra.Command {
	var flags planFlags
	var noise string
	cmd := &cobra.Command{
		Use:     "validate PLAN",
		Short:   "Check a plan and print its schedule",
		Args:    cobra.ExactArgs(1),
		Example: examples("validate plan.yaml", "validate plan.yaml --noise 8%"),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := flags.load(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			var notes []string
			if noise != "" {
				note, err := judgeNoise(p.schedule, noise)
				if err != nil {
					return badInput(err)
				}
				notes = append(notes, note)
			}
			p.schedule = credential.MaskedSchedule(p.schedule)
			return listing.Schedule(os.Stdout, p.schedule, p.requests, p.shapeOf, notes)
		},
	}
	flags.add(cmd)
	flags.part.add(cmd)
	cmd.Flags().StringVar(&noise, "noise", "",
		"the launch noise to expect, such as 8%; prints the smallest threshold that the plan can decide")
	return cmd
}

// judgeNoise says what the plan can decide at some launch noise, and adds a warning for each gate that is too tight.
func judgeNoise(s *pb.Schedule, spelled string) (string, error) {
	digits, signed := strings.CutSuffix(spelled, "%")
	noise, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil || !signed || !(noise > 0 && noise <= 1000) {
		return "", fmt.Errorf("--noise takes a positive percentage with its sign, such as 8%%, not %q", spelled)
	}
	if len(s.Arms) < 2 {
		return "", errors.New("--noise is about comparing arms, and the plan has one")
	}
	smallest := estimate.SmallestThreshold(s, noise)
	for _, gate := range s.Gates {
		if limit, ok := gate.Limit.(*pb.Gate_MaxRegressionPercent); ok && limit.MaxRegressionPercent < smallest {
			s.Warnings = append(s.Warnings, fmt.Sprintf(
				"lane %s: at that noise, the plan is unlikely to decide the %g%% gate on %s; add blocks or widen it",
				gate.Lane, limit.MaxRegressionPercent, gate.Metric))
		}
	}
	return fmt.Sprintf("at %g%% launch noise, the smallest threshold that the plan can decide is %.1f%%: "+
		"equal arms would pass it four times in five, and otherwise nearly always be inconclusive",
		noise, smallest), nil
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the plan's JSON Schema, for editors",
		Args:    cobra.NoArgs,
		Example: examples("schema > plan.schema.json"),
		RunE: func(*cobra.Command, []string) error {
			schema, err := plans.Schema()
			if err != nil {
				return err
			}
			_, err = fmt.Printf("%s\n", schema)
			return err
		},
	}
}

func initCommand() *cobra.Command {
	var path, model string
	cmd := &cobra.Command{
		Use:       "init [" + strings.Join(starter.Engines, "|") + "]",
		Short:     "Write a starting plan",
		Long:      "Write a starting plan for an engine. The default, sim, needs nothing installed.",
		Example:   examples("init", "init vllm --model Qwen/Qwen3-8B", "init llamacpp --model model.gguf"),
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: starter.Engines,
	}
	engine := choiceFlag(cmd, "engine", starter.Engines...)
	cmd.Flags().StringVar(&path, "out", "plan.yaml", "the file to write, or - for standard output")
	cmd.Flags().StringVar(&model, "model", "", "the model's name or path")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.Flags().Changed("engine") && args[0] != engine.value {
			return badInput(fmt.Errorf("give one engine, not %s and %s", args[0], engine.value))
		}
		content, err := starter.Plan(argumentOr(args, 0, engine.value), model)
		if err != nil {
			return badInput(err)
		}
		return writeStartingPlan(path, content)
	}
	return cmd
}

// writeStartingPlan never replaces a file.
func writeStartingPlan(path string, content []byte) error {
	if path == "-" {
		_, err := os.Stdout.Write(content)
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return badInput(err)
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	fmt.Printf("Wrote %s. Put your change in its second arm, then run: orchestrator submit %[1]s\n", path)
	return nil
}
