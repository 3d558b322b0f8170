// Package placement decides what runs where, and when an attempt or an experiment cannot go on.
//
// It is pure: a State goes in and Decisions come out. It has no store and no clock, and changes nothing that it is
// given, so the same state may be decided again when a commit fails.
//
// placement.go has Decide, which makes one round. usage.go says what is taken of the fleet, and queue.go which agents
// an experiment may use. assign.go gives blocks to agents, by the ranks of priority.go and the fair shares of
// shares.go, and orders.go tells them.
// settle.go ends lost attempts and stops an experiment that is out of retries. experiment.go indexes attempts by block
// and says when an interim analysis is due. work.go says what an experiment is doing, explain.go why blocks wait, and
// estimate.go how long the rest takes.
//
// A block that needs several agents, or whose arms have roles, takes a gang. demand.go says what it needs, pack.go fits
// its processes to agents, gang.go adds the client and writes the layouts, reserve.go gives large gangs their turn, and
// lacks.go says what a waiting one lacks.
package placement

import (
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// State is all that a decision depends on.
type State struct {
	Now time.Time
	// Lease is how long an agent may be silent before its block is lost.
	Lease time.Duration
	// Agents are offered blocks in this order.
	Agents []*Agent
	// Live holds the experiments that are running or concluding. Their plans are not read.
	Live []*pb.Snapshot
	// These are what the last decisions gave.
	LastServedUs, PassedOverSinceUs map[string]int64
}

// Changes holds the messages that must be stored.
type Changes struct {
	Experiments []*pb.Experiment
	Attempts    []*pb.Attempt
}

// Decisions is what follows from a state. Its changes must be committed before any agent hears of its orders.
type Decisions struct {
	Changes
	// Orders holds every open attempt, by each of its agents.
	Orders map[string]Order
	// Waiting says by experiment why blocks are not running.
	Waiting map[string]Waiting
	// Work says what each live experiment is doing, and each study that has a live step.
	Work map[string]experiment.Work
	// ToAnalyse lists the experiments that are due an interim or final analysis.
	ToAnalyse []string
	// LastServedUs says when each job last held an agent. A study's step that held one may have ended since.
	LastServedUs map[string]int64
	// PassedOverSinceUs holds the normal jobs that high priority is keeping from every agent.
	PassedOverSinceUs map[string]int64
}

// Order is an open attempt, for the boot of the agent that it was assigned to.
type Order struct {
	*pb.Assignment
	BootID string
}

// Waiting explains an experiment's blocks that are not running.
type Waiting struct {
	Reasons []string
	// Stranded is set when no agent in service could take them.
	Stranded bool
	// Indefinite is set when that holds of any one of them, or a block's agent is disconnected, so that nothing says
	// when the experiment will end.
	Indefinite bool
}

// round is one decision in the making.
type round struct {
	State
	usage
	experiments []*Experiment
	shares      map[string]*share
	// localJobs holds the jobs that have agents of their own.
	localJobs map[string]bool
	supplies  map[string]*supply
	decisions Decisions
}

// Decide closes the attempts that nothing more will come of, ends the experiments that cannot go on, and gives blocks
// to the agents that are free.
func Decide(state State) Decisions {
	r := newRound(state)
	for _, e := range r.experiments {
		r.settle(e)
	}
	r.assign()
	return r.finish()
}

// Standing returns the orders that a state already holds, and changes nothing.
func Standing(state State) Decisions { return newRound(state).finish() }

func newRound(state State) *round {
	r := &round{
		State:     state,
		usage:     newUsage(state.Agents),
		localJobs: map[string]bool{},
		supplies:  map[string]*supply{},
		decisions: Decisions{
			Orders:  make(map[string]Order, len(state.Agents)),
			Waiting: map[string]Waiting{},
			Work:    make(map[string]experiment.Work, len(state.Live)),
		},
	}
	for _, agent := range state.Agents {
		r.localJobs[agent.Hello.OnlyExperiment] = true
	}
	for _, snapshot := range state.Live {
		r.experiments = append(r.experiments, NewExperiment(snapshot))
	}
	return r
}

func (r *round) finish() Decisions {
	for _, e := range r.experiments {
		r.addOrders(e)
		r.noteWork(e)
		if e.State == experiment.Concluding || e.InterimAnalysisIsDue() {
			r.decisions.ToAnalyse = append(r.decisions.ToAnalyse, e.Id)
		}
	}
	return r.decisions
}
