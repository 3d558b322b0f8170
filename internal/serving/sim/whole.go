package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// wholeDocument answers a request that is not streamed, as a router's to a prefill worker is.
type wholeDocument struct {
	w       http.ResponseWriter
	request *request
	number  int
	began   time.Time

	answer          *answer
	reasoning, text []byte
	usage           string
}

func (d *wholeDocument) addToken(a *answer, i int) {
	d.answer = a
	_, encoded := a.nextToken(i)
	var piece string
	_ = json.Unmarshal(encoded, &piece) // The simulator encoded it.
	if i < a.reasoningTokens {
		d.reasoning = append(d.reasoning, piece...)
	} else {
		d.text = append(d.text, piece...)
	}
}

func (d *wholeDocument) addUsage(o outcome, reasoningTokens int) {
	d.usage = usageFields(o, reasoningTokens)
}

func (d *wholeDocument) pause(time.Duration) bool { return true }

func (d *wholeDocument) finish() {
	kind := "text_completion"
	if d.request.isChat() {
		kind = "chat.completion"
	}
	const document = `{"id":"chatcmpl-%032d","object":%q,"created":%d,"model":%s,"system_fingerprint":%q,` +
		`"choices":[{"index":0,%s,"finish_reason":%q}]%s}`
	fmt.Fprintf(d.w, document, d.number, kind, d.began.Unix(), jsonobject.Encode(cmp.Or(d.request.Model, "sim")),
		fingerprint, d.output(), d.answer.finishReason, d.usage)
}

func (d *wholeDocument) output() string {
	text := jsonobject.Encode(string(d.text))
	if !d.request.isChat() {
		return fmt.Sprintf(`"text":%s`, text)
	}
	content := fmt.Sprintf(`"content":%s`, text)
	if tool := d.answer.toolName; tool != "" {
		const call = `"tool_calls":[{"id":"call-1","type":"function","function":{"name":%s,"arguments":%s}}]`
		content = fmt.Sprintf(call, jsonobject.Encode(tool), text)
	}
	reasoning := jsonobject.Encode(string(d.reasoning))
	return fmt.Sprintf(`"message":{"role":"assistant","reasoning":%s,%s}`, reasoning, content)
}
