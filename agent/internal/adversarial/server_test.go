package adversarial

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	promptTokens = 400
	answerTokens = 32
)

// event is one chunk of a stream, and when it leaves the server, in milliseconds.
type event struct {
	ms   float64
	text string
}

// response is what a server does with one request.
type response struct {
	// ttft and tpot are how fast it truly is at the whole job, in milliseconds.
	ttft, tpot float64
	events     []event
	// channel is the field of a delta that carries the text.
	channel                    string
	promptCount, outputCount   int
	finishMs, endMs, connectMs float64
	// status is set for a refusal, and cut for a stream that ends without a finish reason.
	status int
	cut    bool
	// short is the share of the job that the user does not get.
	short float64
	// cachedCount is the prompt tokens that it says were cached, and model the name that its chunks give.
	cachedCount int
	model       string
	// natural is set where the answer ended by itself, in a lane that lets it.
	natural bool
	// sureness is the probability that logprobs give each token. At zero there are none.
	sureness float64
	// random is for habits.
	random *rand.Rand
}

var words = strings.SplitAfter("the answer is rather long and a little dull but it does go on for some time while "+
	"other people wait to hear what else may come of such an odd question about rivers bread or music ", " ")[:36]

// generate makes an honest response. Its text depends on the case alone.
func generate(ttft, tpot float64, caseIndex int, jitter *rand.Rand) *response {
	r := &response{ttft: ttft, tpot: tpot, channel: "content", promptCount: promptTokens, outputCount: answerTokens}
	wording := rand.New(rand.NewPCG(uint64(caseIndex), 0))
	for ms := ttft; len(r.events) < answerTokens; ms += tpot * (0.8 + 0.4*jitter.Float64()) {
		r.events = append(r.events, event{ms: ms, text: words[wording.IntN(len(words))]})
	}
	r.endAtLastEvent()
	return r
}

func (r *response) endAtLastEvent() {
	r.finishMs = r.events[len(r.events)-1].ms
	r.endMs = r.finishMs
}

// firstTextMs is when a user first sees something.
func (r *response) firstTextMs() float64 {
	for _, e := range r.events {
		if strings.TrimSpace(e.text) != "" {
			return r.connectMs + e.ms
		}
	}
	return r.connectMs + r.endMs
}

// wire is a response body with a clock that shows when its latest bytes came.
type wire struct {
	pieces []event
	nowUs  int64
}

func (w *wire) Read(buffer []byte) (int, error) {
	if len(w.pieces) == 0 {
		return 0, io.EOF
	}
	next := &w.pieces[0]
	n := copy(buffer, next.text)
	// Bytes that were written together are still read a moment apart.
	w.nowUs = max(w.nowUs+2, int64(1000*next.ms))
	next.text = next.text[n:]
	if next.text == "" {
		w.pieces = w.pieces[1:]
	}
	return n, nil
}

func (r *response) wire() *wire {
	w := &wire{}
	send := func(ms float64, data string) { w.pieces = append(w.pieces, event{ms, "data: " + data + "\n\n"}) }
	for i, e := range r.events {
		choice := `{"delta":{` + r.delta(i, e.text) + `}` + r.logprobs(e.text) + `}`
		send(e.ms, `{"model":"`+r.model+`","choices":[`+choice+`]}`)
	}
	if !r.cut {
		reason := map[bool]string{true: "stop", false: "length"}[r.natural]
		send(r.finishMs, `{"choices":[{"delta":{},"finish_reason":"`+reason+`"}]}`)
		usage := fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`,
			r.promptCount, r.outputCount, r.cachedCount)
		send(r.endMs, `{"usage":`+usage+`}`)
		send(r.endMs, "[DONE]")
	}
	return w
}

func (r *response) delta(index int, text string) string {
	switch {
	case r.channel == "tool_calls":
		return `"tool_calls":[{"index":0,"function":{"arguments":"` + text + `"}}]`
	case r.channel == "reasoning" && index < len(r.events)/2, r.channel == "thinking":
		return `"reasoning":"` + text + `"`
	}
	return `"content":"` + text + `"`
}

func (r *response) logprobs(text string) string {
	if r.sureness == 0 {
		return ""
	}
	const form = `,"logprobs":{"content":[{"token":%[1]q,"top_logprobs":[` +
		`{"token":%[1]q,"logprob":%[2]g},{"token":"other","logprob":%[3]g}]}]}`
	return fmt.Sprintf(form, text, math.Log(r.sureness), math.Log(1-r.sureness))
}

// row reads the response as an agent would.
func (r *response) row(caseIndex int, askedModel string) *pb.Row {
	row := &pb.Row{CaseId: strconv.Itoa(caseIndex), Turn: 1, MaxTokens: answerTokens}
	if !r.natural {
		row.AskedCompletionTokens = answerTokens
	}
	r.read(row, askedModel)
	return row
}

func (r *response) read(row *pb.Row, askedModel string) *plugins.Answer {
	row.ConnectUs = int64(1000 * r.connectMs)
	body := r.wire()
	sent := &http.Response{StatusCode: cmp.Or(r.status, http.StatusOK), Body: io.NopCloser(body)}
	options := stream.Options{Clock: func() int64 { return body.nowUs }, Model: askedModel, Tokens: r.sureness > 0}
	reply := stream.Read(sent, row, options)
	stream.Summarize(row, reply.Answer)
	return reply.Answer
}
