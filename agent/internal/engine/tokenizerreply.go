package engine

import (
	"errors"
	"math"

	"github.com/valyala/fastjson"
)

// tokenizerReply has the fields of every engine's replies.
type tokenizerReply struct {
	Tokens                []int32
	Prompt, Text, Content string
}

var (
	replyParsers = new(fastjson.ParserPool)
	errNoIDs     = errors.New("not a list of token ids")
)

// parseTokenizerReply goes without reflection, since to count a prompt is to read an id for each of its tokens.
func parseTokenizerReply(content []byte) (tokenizerReply, error) {
	parser := replyParsers.Get()
	defer replyParsers.Put(parser)
	document, err := parser.ParseBytes(content)
	if err != nil {
		return tokenizerReply{}, err
	}
	if _, err := document.Object(); err != nil {
		return tokenizerReply{}, err
	}
	ids, err := tokenIDs(document.Get("tokens"))
	return tokenizerReply{
		Tokens: ids, Prompt: string(document.GetStringBytes("prompt")), Text: string(document.GetStringBytes("text")),
		Content: string(document.GetStringBytes("content")),
	}, err
}

func tokenIDs(list *fastjson.Value) ([]int32, error) {
	if list == nil || list.Type() == fastjson.TypeNull {
		return nil, nil
	}
	values, err := list.Array()
	ids := make([]int32, len(values))
	for i, value := range values {
		id, err := value.Int64()
		if err != nil || id < math.MinInt32 || id > math.MaxInt32 {
			return nil, errNoIDs
		}
		ids[i] = int32(id)
	}
	return ids, err
}
