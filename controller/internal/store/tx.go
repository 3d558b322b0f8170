package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const cachedSchedules = 256

// MayHaveLost returns the store's damage if that could hide an experiment whose id has the prefix, and otherwise nil.
// found says whether a whole one has it.
func (tx *Tx) MayHaveLost(prefix string, found bool) error {
	damage := tx.store.Damaged()
	if damage == nil {
		return nil
	}
	hasPrefix := func(id string) bool { return strings.HasPrefix(id, prefix) }
	if !found || prefix == "" || slices.ContainsFunc(damage.Experiments, hasPrefix) {
		return damage
	}
	return nil
}

// Experiment returns one by its whole id.
func (tx *Tx) Experiment(id string) *pb.Experiment {
	return get[pb.Experiment](tx, experiments, []byte(id))
}

// Experiments lists those whose id has the prefix, newest first.
func (tx *Tx) Experiments(prefix string) []*pb.Experiment {
	all := getAll[pb.Experiment](tx, experiments, prefix)
	slices.SortFunc(all, func(a, b *pb.Experiment) int { return cmp.Compare(b.SubmittedUnixUs, a.SubmittedUnixUs) })
	return all
}

// Live lists the experiments that are running or concluding.
func (tx *Tx) Live() (all []*pb.Experiment) {
	for _, found := range tx.scan(live, "") {
		e := tx.Experiment(string(found.key))
		if e == nil {
			tx.abort("", errors.New("an experiment's state is missing"))
		}
		all = append(all, e)
	}
	return all
}

// PutExperiment stores an experiment's state.
func (tx *Tx) PutExperiment(e *pb.Experiment) {
	tx.put(experiments, []byte(e.Id), e)
	tx.index(e)
	if experiment.IsLive(e) {
		tx.putRaw(live, []byte(e.Id), []byte{})
	} else {
		tx.remove(live, []byte(e.Id))
	}
}

// Submitted returns the experiment that was made under an idempotency key.
func (tx *Tx) Submitted(key string) *pb.Experiment {
	return tx.Experiment(string(tx.getBytes(submissions, []byte(key))))
}

// Submit stores a new experiment.
func (tx *Tx) Submit(key string, e *pb.Experiment, plan *pb.Plan, schedule *pb.Schedule) {
	tx.PutExperiment(e)
	tx.put(plans, []byte(e.Id), &pb.Snapshot{Plan: plan, Schedule: schedule})
	tx.putBytes(submissions, []byte(key), []byte(e.Id))
	tx.store.references.noteSubmission(e.Id, key)
	tx.store.references.noteFiles(e.Id, schedule.GetFiles())
}

// Schedule returns an experiment's schedule with its extensions, and with its credentials masked. It is shared and must
// not be changed.
func (tx *Tx) Schedule(id string) *pb.Schedule { return tx.schedules(id, tx.Experiment(id)).masked }

// ScheduleToRun is Schedule with the credentials, for the agents.
func (tx *Tx) ScheduleToRun(e *pb.Experiment) *pb.Schedule { return tx.schedules(e.Id, e).toRun }

// schedulePair holds one schedule twice if it has no credentials.
type schedulePair struct{ toRun, masked *pb.Schedule }

// scheduleKey names a schedule that never changes, so that transactions of any age can share it.
type scheduleKey struct {
	id              string
	extendedRepeats uint32
}

func (tx *Tx) schedules(id string, e *pb.Experiment) schedulePair {
	key := scheduleKey{id: id, extendedRepeats: experiment.ExtendedRepeats(e)}
	s := tx.store
	s.mu.Lock()
	pair, cached := s.schedules[key]
	s.mu.Unlock()
	if cached {
		return pair
	}
	schedule := tx.planAndSchedule(key.id).Schedule
	if key.extendedRepeats > 0 {
		schedule = experiment.Extended(schedule, key.extendedRepeats)
	}
	pair = schedulePair{toRun: schedule, masked: credential.MaskedSchedule(schedule)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.schedules) >= cachedSchedules {
		clear(s.schedules)
	}
	s.schedules[key] = pair
	return pair
}

// Plan returns an experiment's plan as it was submitted, credentials and all.
func (tx *Tx) Plan(id string) *pb.Plan { return tx.planAndSchedule(id).Plan }

// planAndSchedule is for an experiment that exists.
func (tx *Tx) planAndSchedule(id string) *pb.Snapshot {
	stored := get[pb.Snapshot](tx, plans, []byte(id))
	if stored.GetSchedule() == nil {
		tx.abort("", errors.New("an experiment's plan is missing"))
	}
	return stored
}

// Snapshot returns an experiment with its Schedule and attempts. It leaves out the plan, which is seldom needed.
func (tx *Tx) Snapshot(e *pb.Experiment) *pb.Snapshot {
	return &pb.Snapshot{Experiment: e, Schedule: tx.schedules(e.Id, e).masked, Attempts: tx.Attempts(e.Id)}
}

func attemptKey(key *pb.AttemptKey) []byte {
	encoded := []byte(key.GetExperiment() + "/")
	encoded = binary.BigEndian.AppendUint32(encoded, key.GetBlock())
	return binary.BigEndian.AppendUint32(encoded, key.GetAttempt())
}

// Attempt returns one attempt.
func (tx *Tx) Attempt(key *pb.AttemptKey) *pb.Attempt {
	return get[pb.Attempt](tx, attempts, attemptKey(key))
}

// Attempts lists an experiment's attempts, by block and then by attempt.
func (tx *Tx) Attempts(id string) []*pb.Attempt { return getAll[pb.Attempt](tx, attempts, id+"/") }

// PutAttempt stores an attempt's state.
func (tx *Tx) PutAttempt(a *pb.Attempt) { tx.put(attempts, attemptKey(a.Key), a) }

// PutAll stores the states of experiments and attempts, in order.
func (tx *Tx) PutAll(changedExperiments []*pb.Experiment, changedAttempts []*pb.Attempt) {
	for _, e := range changedExperiments {
		tx.PutExperiment(e)
	}
	for _, attempt := range changedAttempts {
		tx.PutAttempt(attempt)
	}
}

// Tokens returns every token, revoked or not, by the hash of its secret.
func (tx *Tx) Tokens() map[string]*pb.Token {
	all := map[string]*pb.Token{}
	for _, found := range tx.scan(tokens, "") {
		all[string(found.key)] = decode[pb.Token](tx, tokens, found.content)
	}
	return all
}

// PutToken stores a token under the hash of its secret.
func (tx *Tx) PutToken(hash string, token *pb.Token) { tx.put(tokens, []byte(hash), token) }

// Agents lists the agents that have connected.
func (tx *Tx) Agents() []*pb.Agent { return getAll[pb.Agent](tx, agents, "") }

// PutAgent stores an agent.
func (tx *Tx) PutAgent(agent *pb.Agent) { tx.put(agents, []byte(agent.Id), agent) }

// ForgetAgent removes an agent.
func (tx *Tx) ForgetAgent(id string) { tx.remove(agents, []byte(id)) }
