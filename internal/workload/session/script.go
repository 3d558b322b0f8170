package session

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/plugins"
)

// script is one agent's state: what is needed to build any of its turns, and no text but what was recorded.
type script struct {
	Seed       uint64
	Vocabulary []string
	Steps      []step
	Last       []subScript
}

// step is a turn, told as a change to the one before.
type step struct {
	// The prompt is the first Keep parts of the previous one, and then Add.
	Keep int
	Add  []part
	// Fields is an encoded request with the turn's other fields. It is empty where they stay as they were.
	Fields []byte

	PromptTokens, OutputTokens uint32
	// ReusableTokens counts only if PromptTokens is known.
	ReusableTokens uint32
	DelayUs        int64
	Subagents      []subScript
}

type subScript struct {
	State      []byte
	Background bool
}

// part is a recorded message, or a run of random words.
type part struct {
	Recorded *plugins.Message
	// Role is empty where the words go on with the message before.
	Role string
	// With one Key, more Words start as fewer do.
	Key   uint64
	Words int
}

func (s *script) encode() ([]byte, error) {
	var state bytes.Buffer
	err := gob.NewEncoder(&state).Encode(s)
	return state.Bytes(), err
}

func decode(state []byte) (*script, error) {
	s := &script{}
	if err := gob.NewDecoder(bytes.NewReader(state)).Decode(s); err != nil {
		return nil, fmt.Errorf("the case's state is not a session's script: %w", err)
	}
	return s, nil
}

// Next returns the turn after an exchange, or nil at the end. It fits a Definition with any settings.
func Next[S any](_ context.Context, _ S, exchange *plugins.Exchange) (*plugins.Request, error) {
	s, err := decode(exchange.GetCase().GetState())
	if err != nil {
		return nil, err
	}
	if index := int(exchange.GetTurn()); index < len(s.Steps) {
		return s.request(index, exchange.GetRequest().GetMessages())
	}
	subs, err := openAll(s.Last)
	if len(subs) == 0 {
		return nil, err
	}
	return &plugins.Request{SubSessions: subs}, nil
}

// open returns the case that starts with the script's first turn.
func (s *script) open(id string, state []byte) (*plugins.Case, error) {
	opening, err := s.request(0, nil)
	return &plugins.Case{Id: id, Request: opening, Conversation: true, State: state}, err
}

func openAll(subs []subScript) ([]*plugins.Case, error) {
	var opened []*plugins.Case
	for i, sub := range subs {
		s, err := decode(sub.State)
		if err != nil {
			return nil, err
		}
		c, err := s.open("agent"+strconv.Itoa(i+1), sub.State)
		if err != nil {
			return nil, err
		}
		c.Background = sub.Background
		opened = append(opened, c)
	}
	return opened, nil
}

// request builds a turn. It takes over what it can of the previous turn's messages, if they are given.
func (s *script) request(index int, previous []*plugins.Message) (*plugins.Request, error) {
	var parts []part
	var fields []byte
	previousParts := 0
	for _, earlier := range s.Steps[:index+1] {
		previousParts = len(parts)
		parts = append(parts[:earlier.Keep], earlier.Add...)
		if len(earlier.Fields) > 0 {
			fields = earlier.Fields
		}
	}
	request := &plugins.Request{}
	if err := proto.Unmarshal(fields, request); err != nil {
		return nil, err
	}
	turn := s.Steps[index]
	telling := turn.Keep
	if turn.Keep == previousParts {
		// The previous prompt's last message is whole too, if the next part starts another.
		telling = min(turn.Keep+1, len(parts))
	}
	keptMessages, keptParts := wholeMessages(parts[:telling], len(previous))
	request.Messages = slices.Concat(previous[:keptMessages], s.messages(parts[keptParts:]))
	request.MaxTokens = turn.OutputTokens
	request.PromptTokens = turn.PromptTokens
	request.DelayUs = turn.DelayUs
	if turn.PromptTokens > 0 {
		request.ReusableTokens = new(turn.ReusableTokens)
	}
	var err error
	request.SubSessions, err = openAll(turn.Subagents)
	return request, err
}

// wholeMessages counts the messages that are sure to end within some parts, up to a limit, and the parts in those.
func wholeMessages(parts []part, limit int) (messages, partsInThem int) {
	for i := 1; i < len(parts) && messages < limit; i++ {
		if parts[i].Role != "" || parts[i].Recorded != nil {
			messages++
			partsInThem = i
		}
	}
	return messages, partsInThem
}

// leadWord starts every message. A random word might take two tokens there, with no space before it.
const leadWord = "the"

func (s *script) messages(parts []part) []*plugins.Message {
	words := newWordTable(s.Vocabulary)
	var messages []*plugins.Message
	var content []byte
	for i, p := range parts {
		if p.Recorded != nil {
			messages = append(messages, p.Recorded)
			continue
		}
		if p.Role != "" {
			messages = append(messages, &plugins.Message{Role: p.Role})
			content = append(content[:0], leadWord...)
		}
		content = words.append(content, rand.NewPCG(s.Seed, p.Key), p.Words)
		if i+1 == len(parts) || parts[i+1].Role != "" {
			messages[len(messages)-1].Content = string(content)
		}
	}
	return messages
}
