package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Nonce leads a prompt so that no earlier prompt shares its start. The empty nonce adds nothing.
type Nonce string

const nonceLetters = 8

// NewNonce spells a seed as spaced letters, which are one token each, so every nonce takes the same room.
func NewNonce(seed string) Nonce {
	var letters []byte
	sum := sha256.Sum256([]byte(seed))
	for _, b := range sum[:nonceLetters] {
		letters = append(letters, 'a'+b%26, ' ')
	}
	return Nonce(letters)
}

// ids are low enough for any vocabulary and past the byte tokens.
func (n Nonce) ids() []int32 {
	var ids []int32
	for i := 0; i < len(n); i += 2 {
		ids = append(ids, 300+int32(n[i]-'a'))
	}
	return ids
}

// Encoded is a request that is ready to send.
type Encoded struct {
	stream.Request
	SHA256 []byte
	// FixedOutput is the number of tokens that the answer should have, or zero.
	FixedOutput uint32
	// MaxTokens is the most that it may have, or zero for no limit.
	MaxTokens uint32
}

// Endpoint returns where a request goes. It is unspecified for one with a path of its own.
func Endpoint(lane *pb.Lane, request *plugins.Request) pb.Endpoint {
	switch {
	case request.Path != "":
		return pb.Endpoint_ENDPOINT_UNSPECIFIED
	case lane.Endpoint == pb.Endpoint_ENDPOINT_EMBEDDINGS:
		return lane.Endpoint
	case len(request.TokenIds) > 0, request.NoTemplate:
		return pb.Endpoint_ENDPOINT_COMPLETIONS
	}
	return cmp.Or(lane.Endpoint, pb.Endpoint_ENDPOINT_CHAT)
}

const embeddingsPath = "/v1/embeddings"

var endpointPaths = map[pb.Endpoint]string{
	pb.Endpoint_ENDPOINT_CHAT:        "/v1/chat/completions",
	pb.Endpoint_ENDPOINT_COMPLETIONS: "/v1/completions",
	pb.Endpoint_ENDPOINT_EMBEDDINGS:  embeddingsPath,
	pb.Endpoint_ENDPOINT_MESSAGES:    "/v1/messages",
	pb.Endpoint_ENDPOINT_RESPONSES:   "/v1/responses",
}

// Generates holds for the endpoints that stream an answer.
func Generates(endpoint pb.Endpoint) bool {
	return endpoint != pb.Endpoint_ENDPOINT_UNSPECIFIED && endpoint != pb.Endpoint_ENDPOINT_EMBEDDINGS
}

// Encode builds a request of a lane, to be sent once, and once more if the lane has a replay.
func (s *Server) Encode(lane *pb.Lane, request *plugins.Request, nonce Nonce) Encoded {
	return s.encode(lane, request, nonce, s.features(lane, request))
}

func (s *Server) encode(lane *pb.Lane, request *plugins.Request, nonce Nonce, features []string) Encoded {
	size := proto.Size(request)
	defer stream.AwaitTurn(size)()
	endpoint := Endpoint(lane, request)
	// Reporting fields may differ between servers that do the same work, so the hash leaves them out.
	reporting := jsonobject.Object{"model": jsonobject.Encode(s.ModelFor(request))}
	work := jsonobject.Object{}
	for _, feature := range features {
		if feature == featureIgnoreEOS {
			maps.Copy(work, s.fields(feature, endpoint, nonce))
		} else {
			maps.Copy(reporting, s.fields(feature, endpoint, nonce))
		}
	}
	work = jsonobject.Merge(work, s.body(lane, request, nonce))
	body := jsonobject.Merge(reporting, work)
	dropNulls(body)
	dropNulls(work)
	delete(work, "model")
	s.spellLength(body, endpoint)
	model := s.spellModel(body)

	path := cmp.Or(request.Path, endpointPaths[endpoint])
	stream.Yield(size)
	sum := hashOf(path, work)
	stream.Yield(size)
	out := stream.Outgoing{
		Path: s.route(path), Body: body.Pieces(), Headers: s.headersFor(endpoint, request), Model: model,
		MaxTokens: allowedTokens(body), Once: lane.ReplayLane == "",
		Endpoint: endpoint, Whole: !Generates(endpoint), Tokens: lane.Divergence, Vectors: vectorsDue(path, body),
	}
	encoded := Encoded{Request: s.Client.Post(out), SHA256: sum}
	if endpoint == pb.Endpoint_ENDPOINT_EMBEDDINGS {
		return encoded
	}
	encoded.MaxTokens = allowedTokens(body)
	if wantsFixedLength(request, body) {
		encoded.FixedOutput = askedTokens(body)
	}
	return encoded
}

func hashOf(path string, work jsonobject.Object) []byte {
	digest := sha256.New()
	digest.Write([]byte(path))
	for _, piece := range work.Pieces() {
		digest.Write(piece)
	}
	return digest.Sum(nil)
}

// dropNulls removes the fields that a plan has set to null in order to leave them out.
func dropNulls(object jsonobject.Object) {
	maps.DeleteFunc(object, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
}

// wantsFixedLength holds too where the server does not take the field, so that the shortfall shows.
func wantsFixedLength(request *plugins.Request, body jsonobject.Object) bool {
	if sent := body[featureIgnoreEOS]; sent != nil {
		return string(sent) == "true"
	}
	return request.IgnoreEos
}

// body layers the case, the arm and the lane, in that order.
func (s *Server) body(lane *pb.Lane, request *plugins.Request, nonce Nonce) jsonobject.Object {
	endpoint := Endpoint(lane, request)
	own := jsonobject.Object{}
	if request.MaxTokens > 0 && endpoint != pb.Endpoint_ENDPOINT_EMBEDDINGS {
		own["max_tokens"] = jsonobject.Encode(request.MaxTokens)
	}
	body := jsonobject.Merge(own, checkedObject(request.BodyJson), s.armFields, checkedObject(lane.RequestJson))
	switch endpoint {
	case pb.Endpoint_ENDPOINT_CHAT:
		body["messages"] = jsonobject.Encode(messages(request, nonce))
	case pb.Endpoint_ENDPOINT_MESSAGES, pb.Endpoint_ENDPOINT_RESPONSES:
		translate(body, endpoint, request, nonce)
	case pb.Endpoint_ENDPOINT_COMPLETIONS:
		body["prompt"] = prompt(request, nonce)
	case pb.Endpoint_ENDPOINT_EMBEDDINGS:
		body[inputField] = prompt(request, nonce)
	default:
		if nonce != "" && isEmbeddingsPath(request.Path) && body[inputField] != nil {
			// An input that cannot be led is returned as it is, and TakesNonce tells of it.
			body[inputField], _ = nonce.leadInput(body[inputField])
		}
	}
	if Generates(endpoint) {
		body["stream"] = json.RawMessage("true")
	}
	return body
}

// prompt is a request as token ids or as one text.
func prompt(request *plugins.Request, nonce Nonce) json.RawMessage {
	if len(request.TokenIds) > 0 {
		return jsonobject.Encode(append(nonce.ids(), request.TokenIds...))
	}
	return jsonobject.Encode(string(nonce) + Text(request))
}

// Text returns a request's prompt, or its messages as paragraphs.
func Text(request *plugins.Request) string {
	if len(request.Messages) == 0 {
		return request.Prompt
	}
	parts := make([]string, len(request.Messages))
	for i, message := range request.Messages {
		parts[i] = cases.TextOf(message)
	}
	return strings.Join(parts, "\n\n")
}

type wireCall struct {
	ID       string            `json:"id"`
	Type     string            `json:"type"`
	Function map[string]string `json:"function"`
}

func messages(request *plugins.Request, nonce Nonce) []jsonobject.Object {
	listed := request.Messages
	if len(listed) == 0 {
		listed = []*plugins.Message{plugins.User(request.Prompt)}
	}
	objects := []jsonobject.Object{encodeMessage(listed[0], nonce)}
	for _, message := range listed[1:] {
		objects = append(objects, encodeMessage(message, ""))
	}
	return objects
}

func encodeMessage(message *plugins.Message, nonce Nonce) jsonobject.Object {
	object := jsonobject.Object{
		"role":    jsonobject.Encode(message.Role),
		"content": jsonobject.Encode(string(nonce) + message.Content),
	}
	var calls []wireCall
	for _, call := range message.ToolCalls {
		function := map[string]string{"name": call.Name, "arguments": call.Arguments}
		calls = append(calls, wireCall{ID: call.Id, Type: "function", Function: function})
	}
	if calls != nil {
		object["tool_calls"] = jsonobject.Encode(calls)
	}
	if message.ToolCallId != "" {
		object["tool_call_id"] = jsonobject.Encode(message.ToolCallId)
	}
	extra := checkedObject(message.ExtraJson)
	maps.Copy(object, extra)
	var parts []json.RawMessage
	if nonce != "" && json.Unmarshal(extra["content"], &parts) == nil {
		lead := jsonobject.Encode(map[string]string{"type": "text", "text": string(nonce)})
		object["content"] = jsonobject.Encode(append([]json.RawMessage{lead}, parts...))
	}
	return object
}
