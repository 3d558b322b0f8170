// Package sessiontest plays a workload's sessions with no server, for tests of their sources.
package sessiontest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/words"
	"github.com/orchestrator/orchestrator/plugins"
)

// Tokens puts a request through a chat template, in which each word is a token.
func Tokens(request *plugins.Request) []string {
	messages := request.Messages
	if len(messages) == 0 {
		messages = []*plugins.Message{plugins.User(request.Prompt)}
	}
	var tokens []string
	for _, message := range messages {
		tokens = append(tokens, "<"+message.Role+">")
		tokens = append(tokens, strings.Fields(message.Content)...)
		tokens = append(tokens, "<end>")
	}
	return append(tokens, "<assistant>")
}

// Tokenizer counts as Tokens does.
type Tokenizer struct{ words.Tokenizer }

// Count implements plugins.Tokenizer.
func (*Tokenizer) Count(_ context.Context, request *plugins.Request) (int, error) {
	return len(Tokens(request)), nil
}

// Played is the sessions of a draw.
type Played struct {
	Cases []*plugins.Case
	// Requests are in the order of a play in which sub-agents run one after another.
	Requests []*plugins.Request
	// Trees has a line for each session, such as "20>5 (1s 9>2) 3s 40>5 &(9>2)": each turn's think time and lengths,
	// with sub-agents in brackets, and & for the background.
	Trees []string
}

// Play draws up to count sessions, and runs each to its end.
func Play(t testing.TB, workload plugins.Workload, settings string, count int) *Played {
	t.Helper()
	p := &Played{}
	enough := errors.New("enough")
	emit := func(c *plugins.Case) error {
		if p.Cases = append(p.Cases, c); len(p.Cases) == count {
			return enough
		}
		return nil
	}
	draw := &plugins.Draw{Seed: 1, Count: count, Tokenizer: &Tokenizer{}, Emit: emit}
	err := workload.Cases(t.Context(), settings, draw)
	if !errors.Is(err, enough) {
		testkit.Must(t, err)
	}
	for _, c := range p.Cases {
		testkit.Must(t, cases.Check(c))
		p.Trees = append(p.Trees, p.play(t, workload, settings, c))
	}
	return p
}

func (p *Played) play(t testing.TB, workload plugins.Workload, settings string, c *plugins.Case) string {
	var tree []string
	for request, turn := c.Request, uint32(1); request != nil; turn++ {
		testkit.Must(t, cases.CheckNext(request))
		for _, sub := range request.SubSessions {
			mark := map[bool]string{true: "&"}[sub.Background]
			tree = append(tree, mark+"("+p.play(t, workload, settings, sub)+")")
		}
		if !cases.Sends(request) {
			break
		}
		if request.DelayUs > 0 {
			tree = append(tree, (time.Duration(request.DelayUs) * time.Microsecond).String())
		}
		testkit.Equal(t, "the stated length", int(request.PromptTokens), len(Tokens(request)))
		tree = append(tree, fmt.Sprintf("%d>%d", request.PromptTokens, request.MaxTokens))
		p.Requests = append(p.Requests, request)
		request = next(t, workload, settings, &plugins.Exchange{Case: c, Turn: turn, Request: request})
	}
	return strings.Join(tree, " ")
}

// next also checks that a turn which takes over earlier messages is the same as one that is built anew.
func next(t testing.TB, workload plugins.Workload, settings string, exchange *plugins.Exchange) *plugins.Request {
	request, err := workload.Next(t.Context(), settings, exchange)
	testkit.Must(t, err)
	anew, err := workload.Next(t.Context(), settings, &plugins.Exchange{Case: exchange.Case, Turn: exchange.Turn})
	testkit.Must(t, err)
	testkit.Equal(t, "the turn is as if built anew", proto.Equal(request, anew), true)
	return request
}

// Reusable returns the reusable tokens that the requests state, and those that a cache with no limit finds in them.
func (p *Played) Reusable() (stated, found int) {
	var seen [][]string
	for _, request := range p.Requests {
		tokens := Tokens(request)
		longest := 0
		for _, earlier := range seen {
			n := 0
			for n < min(len(tokens), len(earlier)) && tokens[n] == earlier[n] {
				n++
			}
			longest = max(longest, n)
		}
		seen = append(seen, tokens)
		stated += int(request.GetReusableTokens())
		found += longest
	}
	return stated, found
}

// Roles returns the first letter of each message's role, for each request.
func (p *Played) Roles() string {
	var all []string
	for _, request := range p.Requests {
		roles := ""
		for _, message := range request.Messages {
			roles += message.Role[:1]
		}
		all = append(all, roles)
	}
	return strings.Join(all, " ")
}
