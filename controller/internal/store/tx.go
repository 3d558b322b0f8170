package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const cachedSchedules = 256

// Tx is a transaction. It remembers its first failure, which fails the View or Update. What is absent reads as nil.
type Tx struct {
	store   *Store
	inner   *bbolt.Tx
	err     error
	written bool
}

func (tx *Tx) check(err error) { tx.err = cmp.Or(tx.err, err) }

func (tx *Tx) bucket(name string) *bbolt.Bucket { return tx.inner.Bucket([]byte(name)) }

func (tx *Tx) putBytes(bucket *bbolt.Bucket, key, value []byte) {
	tx.written = true
	tx.check(bucket.Put(key, value))
}

func (tx *Tx) put(bucket *bbolt.Bucket, key []byte, message proto.Message) {
	value, err := proto.Marshal(message)
	tx.check(err)
	tx.putBytes(bucket, key, value)
}

func (tx *Tx) remove(bucket string, key []byte) {
	tx.written = true
	tx.check(tx.bucket(bucket).Delete(key))
}

// pointer is a message type that can be made with new.
type pointer[T any] interface {
	*T
	proto.Message
}

func decode[T any, P pointer[T]](tx *Tx, value []byte) P {
	if value == nil {
		return nil
	}
	message := P(new(T))
	tx.check(proto.Unmarshal(value, message))
	return message
}

func decodeAll[T any, P pointer[T]](tx *Tx, bucket, prefix string) (all []P) {
	cursor := tx.bucket(bucket).Cursor()
	start := []byte(prefix)
	for key, value := cursor.Seek(start); key != nil && bytes.HasPrefix(key, start); key, value = cursor.Next() {
		all = append(all, decode[T, P](tx, value))
	}
	return all
}

// Experiment returns one by its whole id.
func (tx *Tx) Experiment(id string) *pb.Experiment {
	return decode[pb.Experiment](tx, tx.bucket(experiments).Get([]byte(id)))
}

// Experiments lists those whose id has the prefix, newest first.
func (tx *Tx) Experiments(prefix string) []*pb.Experiment {
	all := decodeAll[pb.Experiment](tx, experiments, prefix)
	slices.SortFunc(all, func(a, b *pb.Experiment) int { return cmp.Compare(b.SubmittedUnixUs, a.SubmittedUnixUs) })
	return all
}

// Live lists the experiments that are running or concluding.
func (tx *Tx) Live() (all []*pb.Experiment) {
	cursor := tx.bucket(live).Cursor()
	for id, _ := cursor.First(); id != nil; id, _ = cursor.Next() {
		all = append(all, tx.Experiment(string(id)))
	}
	return all
}

// PutExperiment stores an experiment's state.
func (tx *Tx) PutExperiment(e *pb.Experiment) {
	tx.put(tx.bucket(experiments), []byte(e.Id), e)
	if experiment.IsLive(e) {
		tx.putBytes(tx.bucket(live), []byte(e.Id), []byte{})
	} else {
		tx.remove(live, []byte(e.Id))
	}
}

// Submitted returns the experiment that was made under an idempotency key.
func (tx *Tx) Submitted(key string) *pb.Experiment {
	return tx.Experiment(string(tx.bucket(submissions).Get([]byte(key))))
}

// Submit stores a new experiment.
func (tx *Tx) Submit(key string, e *pb.Experiment, plan *pb.Plan, schedule *pb.Schedule) {
	tx.PutExperiment(e)
	tx.put(tx.bucket(plans), []byte(e.Id), &pb.Snapshot{Plan: plan, Schedule: schedule})
	tx.putBytes(tx.bucket(submissions), []byte(key), []byte(e.Id))
}

// Schedule returns an experiment's schedule, which is shared and must not be changed.
func (tx *Tx) Schedule(id string) *pb.Schedule {
	s := tx.store
	s.mu.Lock()
	schedule := s.schedules[id]
	s.mu.Unlock()
	if schedule != nil {
		return schedule
	}
	schedule = decode[pb.Snapshot](tx, tx.bucket(plans).Get([]byte(id))).GetSchedule()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.schedules) >= cachedSchedules {
		clear(s.schedules)
	}
	s.schedules[id] = schedule
	return schedule
}

// Plan returns an experiment's plan as it was submitted.
func (tx *Tx) Plan(id string) *pb.Plan {
	return decode[pb.Snapshot](tx, tx.bucket(plans).Get([]byte(id))).GetPlan()
}

// Snapshot returns an experiment with its schedule and attempts. It leaves out the plan, which is seldom needed.
func (tx *Tx) Snapshot(e *pb.Experiment) *pb.Snapshot {
	return &pb.Snapshot{Experiment: e, Schedule: tx.Schedule(e.Id), Attempts: tx.Attempts(e.Id)}
}

func attemptKey(key *pb.AttemptKey) []byte {
	encoded := []byte(key.GetExperiment() + "/")
	encoded = binary.BigEndian.AppendUint32(encoded, key.GetBlock())
	return binary.BigEndian.AppendUint32(encoded, key.GetAttempt())
}

// Attempt returns one attempt.
func (tx *Tx) Attempt(key *pb.AttemptKey) *pb.Attempt {
	return decode[pb.Attempt](tx, tx.bucket(attempts).Get(attemptKey(key)))
}

// Attempts lists an experiment's attempts, by block and then by attempt.
func (tx *Tx) Attempts(id string) []*pb.Attempt { return decodeAll[pb.Attempt](tx, attempts, id+"/") }

// PutAttempt stores an attempt's state.
func (tx *Tx) PutAttempt(a *pb.Attempt) { tx.put(tx.bucket(attempts), attemptKey(a.Key), a) }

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
	cursor := tx.bucket(tokens).Cursor()
	for hash, value := cursor.First(); hash != nil; hash, value = cursor.Next() {
		all[string(hash)] = decode[pb.Token](tx, value)
	}
	return all
}

// PutToken stores a token under the hash of its secret.
func (tx *Tx) PutToken(hash string, token *pb.Token) { tx.put(tx.bucket(tokens), []byte(hash), token) }

// Agents lists the agents that have connected.
func (tx *Tx) Agents() []*pb.Agent { return decodeAll[pb.Agent](tx, agents, "") }

// PutAgent stores an agent.
func (tx *Tx) PutAgent(agent *pb.Agent) { tx.put(tx.bucket(agents), []byte(agent.Id), agent) }

// ForgetAgent removes an agent.
func (tx *Tx) ForgetAgent(id string) { tx.remove(agents, []byte(id)) }
