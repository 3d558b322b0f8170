package load

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
)

// Sessions says how a phase plays conversations and their sub-sessions.
type Sessions struct {
	SkipThinkTime bool
	// OneAtATime runs sub-sessions one after another, so that no two requests of a stream overlap.
	OneAtATime bool
	// Header, if set, is sent with the value that HeaderValue gives for a session's name.
	Header      string
	HeaderValue func(name string, cycle int) string
	// places, if set, has one for each tree that may run. A tree holds it through its think times too.
	places chan struct{}
}

// tree is one sending of a case, with its sub-sessions and theirs.
type tree struct {
	job
	lane string
	// all holds every sub-session, awaited or not.
	all                group
	running, followUps atomic.Int64
}

// session is a case, or a sub-session below it.
type session struct {
	*plugins.Case
	tree *tree
	// path is empty for the case. It is /3/search for the sub-session "search" that follows the case's third turn,
	// whatever the timing, so that the arms' rows pair up.
	path     string
	depth    int
	category string
}

func (s session) id() string { return s.tree.caseID() + s.path }

func (s session) below(turn uint32, sub *plugins.Case) session {
	return session{
		Case: sub, tree: s.tree, path: fmt.Sprintf("%s/%d/%s", s.path, turn, sub.Id), depth: s.depth + 1,
		category: cmp.Or(sub.Category, s.category),
	}
}

// group is sub-sessions that something waits for.
type group struct {
	running sync.WaitGroup
	mu      sync.Mutex
	lastEnd time.Time
}

func (g *group) done(lastEnd time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastEnd = later(g.lastEnd, lastEnd)
	g.running.Done()
}

// wait returns when their last response ended, which is zero if there were none.
func (g *group) wait() time.Time {
	g.running.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lastEnd
}

// playSubSessions starts those that follow a turn, and waits for the ones that are not in the background. One that
// fails ends alone, so that a lost request takes as few others with it as it can.
func (c *caller) playSubSessions(ctx context.Context, parent session, turn uint32, subs []*plugins.Case) {
	if len(subs) == 0 {
		return
	}
	t := parent.tree
	if t.running.Add(int64(len(subs))) > cases.MaxSubSessions {
		c.fail(fmt.Errorf("session %s is past the limit of %d sub-sessions at once", t.caseID(), cases.MaxSubSessions))
		return
	}
	var awaited group
	for _, sub := range subs {
		groups := []*group{&t.all}
		if !sub.Background || c.Sessions.OneAtATime {
			groups = append(groups, &awaited)
		}
		c.start(ctx, parent.below(turn, sub), groups)
		if c.Sessions.OneAtATime {
			c.lastEnd = later(c.lastEnd, awaited.wait())
		}
	}
	c.lastEnd = later(c.lastEnd, awaited.wait())
}

func (c *caller) start(ctx context.Context, s session, groups []*group) {
	for _, g := range groups {
		g.running.Add(1)
	}
	own := &caller{runner: c.runner, round: c.round, lastEnd: c.lastEnd}
	go func() {
		own.playTurns(ctx, s, own.encodeTurn(s.tree.job, s.path, s.Request))
		s.tree.running.Add(-1)
		for _, g := range groups {
			g.done(own.lastEnd)
		}
	}()
}

// encodeTurn gives a whole tree the nonce and the replica of its case, so that its sessions can share a prefix.
func (r *runner) encodeTurn(j job, path string, request *plugins.Request) engine.Encoded {
	if name := r.Sessions.Header; name != "" {
		request = withHeader(request, name, r.Sessions.HeaderValue(j.testCase.Id+path, j.cycle))
	}
	return r.Encode(request, j.cycle, j.replica)
}

// withHeader replaces a header of the request's own, however that is spelt.
func withHeader(request *plugins.Request, name, value string) *plugins.Request {
	headers := map[string]string{}
	maps.Copy(headers, request.Headers)
	maps.DeleteFunc(headers, func(own, _ string) bool { return strings.EqualFold(own, name) })
	headers[name] = value
	request = proto.CloneOf(request)
	request.Headers = headers
	return request
}
