package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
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
	if r.Extend != nil && !slices.ContainsFunc(r.Routes, extends) {
		steps = append(steps, r.extension(onOneHost(r.Extend.Minutes)))
	}
	return steps
}

// extension gives the command that adds blocks, with its cost.
func (r result) extension(time string) page.Step {
	blocks := text.Count(r.Extend.Blocks, "more block")
	if time != "" {
		time = " (" + time + ")"
	}
	purpose := fmt.Sprintf("run up to %s%s; it stops as soon as it is decided", blocks, time)
	switch {
	case r.Extend.TooFewPairs:
		purpose = fmt.Sprintf("run %s%s to get more pairs of launches", blocks, time)
	case !r.Extend.Likely:
		purpose = fmt.Sprintf("reduce the noise, or loosen the limit: even %s%s would probably not decide it. "+
			"To try anyway", blocks, time)
	}
	return page.Step{Purpose: purpose, Command: r.command("extend", "--blocks", fmt.Sprint(r.Extend.Blocks))}
}

func minutes(count float64) string {
	if count < 0.95 {
		return fmt.Sprintf("%.0f seconds", max(5, 5*math.Round(count*12)))
	}
	return text.Count(int(math.Round(count)), "minute")
}

func routeCost(route document.Route) string {
	where := "on one host"
	if route.GPUs > 0 {
		where = "of GPU time"
	}
	gpus := float64(max(1, route.GPUs))
	likely, most := minutes(gpus*route.Minutes), minutes(gpus*route.MaxMinutes)
	if likely == most {
		return fmt.Sprintf("about %s %s", likely, where)
	}
	return fmt.Sprintf("about %s %s, %s at most", likely, where, most)
}

func onOneHost(time document.Number) string {
	if !time.Known() {
		return ""
	}
	return fmt.Sprintf("up to %s on one host", minutes(float64(time)))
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
		how = "if the servers fit in memory together, keep them all up and alternate between them"
		keys = slices.Insert(keys, 0, "launch: together")
	}
	return fmt.Sprintf("%s (%s): submit the plan again with %s", how, routeCost(route), strings.Join(keys, ", "))
}

// hostNoise is null in a document from before it was told apart, which has no source.
func hostNoise(n *document.Noise) document.Number {
	if n.Source == "" {
		return document.Null
	}
	return n.Host
}
