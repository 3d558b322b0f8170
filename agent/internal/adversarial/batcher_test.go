package adversarial

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// batcher is a server with a queue before a batch. Each step gives every request in the batch one token, and takes
// longer the fuller the batch is.
type batcher struct {
	slots int
	// slowness is a factor on the time of a step.
	slowness float64
	// lengths are the tokens that each case asks for.
	lengths []uint32
	// habit, if set, may change a job as it arrives, given how many others wait.
	habit func(j *job, waiting int)
}

// job is one request in a batcher.
type job struct {
	index int
	// asked tokens were wanted, made are generated, and counted are reported.
	asked, made, counted, prompt  uint32
	rejected, blank, ofClosedLoop bool

	arrival, first float64
	lastStep       int
}

// stepSeconds is 10 ms for an empty batch and 20 ms for a full one.
func (b batcher) stepSeconds(batch int) float64 {
	return b.slowness * 0.010 * (1 + float64(batch)/float64(b.slots))
}

// ceiling is the requests a second that a full batch completes.
func (b batcher) ceiling() float64 {
	tokens := 0.0
	for _, length := range b.lengths {
		tokens += float64(length)
	}
	return float64(b.slots) / b.stepSeconds(b.slots) / (tokens / float64(len(b.lengths)))
}

func drawLengths(seed uint64) []uint32 {
	random := rand.New(rand.NewPCG(seed, 2))
	lengths := make([]uint32, 256)
	for i := range lengths {
		lengths[i] = uint32(max(4, 24*math.Exp(0.4*random.NormFloat64())))
	}
	return lengths
}

// traffic is a load in progress: a closed loop of streams, or else the arrivals given.
type traffic struct {
	batcher
	count int
	// due holds the arrivals that are known, in order. A closed loop adds one for each answer.
	due    []float64
	closed bool
	// done takes each row, and says whether to send no more.
	done func(*pb.Row) (enough bool)

	sent         int
	now          float64
	queue, batch []*job
}

// serve returns how many requests it sent.
func (b batcher) serve(count, streams int, arrivals []time.Duration, done func(*pb.Row) bool) int {
	t := &traffic{batcher: b, count: count, closed: streams > 0, due: make([]float64, streams), done: done}
	for _, at := range arrivals {
		t.due = append(t.due, at.Seconds())
	}
	for step := 0; t.sent < t.count || len(t.queue)+len(t.batch) > 0; step++ {
		if len(t.queue)+len(t.batch) == 0 {
			t.now = max(t.now, t.due[t.sent])
		}
		t.admit()
		t.step(step)
	}
	return t.sent
}

func (t *traffic) admit() {
	for t.sent < min(t.count, len(t.due)) && t.due[t.sent] <= t.now {
		length := t.lengths[t.sent%len(t.lengths)]
		j := &job{index: t.sent, asked: length, made: length, counted: length, prompt: 400, arrival: t.due[t.sent]}
		j.ofClosedLoop = t.closed
		t.sent++
		if t.habit != nil {
			t.habit(j, max(0, len(t.queue)+len(t.batch)-t.slots))
		}
		if j.rejected {
			t.finish(j)
		} else {
			t.queue = append(t.queue, j)
		}
	}
}

func (t *traffic) step(step int) {
	joining := t.queue[:min(len(t.queue), t.slots-len(t.batch))]
	t.queue = t.queue[len(joining):]
	t.batch = append(t.batch, joining...)
	t.now += t.stepSeconds(len(t.batch))
	for _, j := range joining {
		j.first = t.now
		j.lastStep = step + int(j.made) - 1
	}
	t.batch = slices.DeleteFunc(t.batch, func(j *job) bool {
		if j.lastStep == step {
			t.finish(j)
		}
		return j.lastStep == step
	})
}

func (t *traffic) finish(j *job) {
	if t.closed {
		t.due = append(t.due, t.now)
	}
	if t.done(j.row(t.now)) {
		t.count = t.sent
	}
}

var fourBytes = slices.Repeat([]uint32{4}, 1024)

func (j *job) row(end float64) *pb.Row {
	row := &pb.Row{
		CaseId: strconv.Itoa(j.index), Turn: 1, StartUs: int64(1e6 * j.arrival), EndUs: int64(1e6 * (end - j.arrival)),
		MaxTokens: j.asked, AskedCompletionTokens: j.asked,
	}
	if j.rejected {
		row.Cause = pb.Cause_CAUSE_REJECTED
		row.Error = "HTTP 429"
		return row
	}
	row.Ok = true
	row.FinishReason = "length"
	row.PromptTokens = &j.prompt
	row.CompletionTokens = &j.counted
	if j.blank {
		return row
	}
	firstUs := int64(1e6 * (j.first - j.arrival))
	row.FirstOutputUs = &firstUs
	row.FirstVisibleUs = &firstUs
	row.FirstTextUs = &firstUs
	gaps := int(j.made) - 1
	row.GapsUs = slices.Repeat([]uint64{uint64(row.EndUs-firstUs) / uint64(cmp.Or(gaps, 1))}, gaps)
	row.ChunkBytes = fourBytes[:j.made]
	return row
}
