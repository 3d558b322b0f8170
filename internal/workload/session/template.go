package session

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/orchestrator/orchestrator/internal/workload/filler"
	"github.com/orchestrator/orchestrator/plugins"
)

// assumedMessageTokens is what a message costs in ChatML, with its lead word, for a server that cannot count a chat.
const assumedMessageTokens = 6

// template is what the lane's chat template and nonce add to the words of a prompt. It is measured once on a few
// short chats, which makes every turn's length known without asking the server about each.
type template struct {
	// firstUser is the tokens of a prompt of one message with no words. It may hold a default system message.
	firstUser int
	// firstSystem is the same for a system message, less the user's message that must follow it.
	firstSystem int
	// user and assistant are the tokens of each further message.
	user, assistant int
	perWord         float64
}

// cost returns the tokens that a message takes before its words.
func (t *template) cost(role string, isFirst bool) int {
	switch {
	case role == system:
		return t.firstSystem
	case isFirst:
		return t.firstUser
	case role == user:
		return t.user
	}
	return t.assistant
}

func measureTemplate(
	ctx context.Context, fill *filler.Filler, tokenizer plugins.Tokenizer, vocabulary []string,
) (*template, error) {
	bare, bareErr := fill.Count(ctx, leadWord)
	worded, wordedErr := fill.Count(ctx, leadWord+" "+strings.Join(vocabulary, " "))
	if err := cmp.Or(bareErr, wordedErr); err != nil {
		return nil, err
	}
	withAnswer, err := countChat(ctx, tokenizer, bare, user, assistant, user)
	pair := withAnswer - bare
	perWord := max(1, float64(worded-bare)/float64(len(vocabulary)))
	return &template{firstUser: bare, user: pair / 2, assistant: pair - pair/2, perWord: perWord}, err
}

// measureSystem is apart, since some templates refuse a system message and not every session has one.
func (t *template) measureSystem(ctx context.Context, tokenizer plugins.Tokenizer) error {
	count, err := countChat(ctx, tokenizer, t.firstUser, system, user)
	t.firstSystem = max(1, count-t.user)
	return err
}

func countChat(ctx context.Context, tokenizer plugins.Tokenizer, oneMessage int, roles ...string) (int, error) {
	chat := &plugins.Request{}
	for _, role := range roles {
		chat.Messages = append(chat.Messages, &plugins.Message{Role: role, Content: leadWord})
	}
	count, err := tokenizer.Count(ctx, chat)
	if errors.Is(err, plugins.ErrNoTokenizer) {
		return oneMessage + assumedMessageTokens*(len(roles)-1), nil
	}
	return count, err
}
