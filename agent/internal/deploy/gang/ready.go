package gang

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	readyPoll = 20 * time.Millisecond
	// maxNamedRanks bounds a message.
	maxNamedRanks = 3
)

// Start runs the setups, starts each role once those before it are ready, and returns when the arm serves.
func (d *Deployment) Start(ctx context.Context, checks deploy.Checks, emit func(*pb.Record)) error {
	d.emit = emit
	ctx, stop := deploy.WhileRunning(ctx, d.exited)
	defer stop()
	if err := d.startOn(ctx, d.members, ""); err != nil {
		return err
	}
	began := time.Now()
	if err := d.startRoles(ctx, checks, began); err != nil {
		return err
	}
	inspect := func() error { return d.inspect(pb.LaunchStage_LAUNCH_STAGE_UNSPECIFIED) }
	served, err := deploy.AwaitServing(ctx, d.endpoints, checks, began, inspect)
	d.startup = served.Sub(began)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return d.notReady(deploy.ServingAddress(d.arm, d.view.Addresses), err)
	}
	return err
}

func (d *Deployment) startOn(ctx context.Context, members []*member, role string) error {
	return inParallel(members, func(m *member) error {
		response, err := call(ctx, m, m.client.Start, &pb.StartRequest{Role: role})
		return cmp.Or(err, d.blame(m.locate(response.GetFailure())))
	})
}

func (d *Deployment) startRoles(ctx context.Context, checks deploy.Checks, began time.Time) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ready := map[string]chan struct{}{}
	for _, role := range roles.Of(d.arm) {
		ready[role.Name] = make(chan struct{})
	}
	var all sync.WaitGroup
	for _, role := range roles.Of(d.arm) {
		all.Go(func() {
			for _, earlier := range role.After {
				select {
				case <-ready[earlier]:
				case <-ctx.Done():
					return
				}
			}
			if err := d.startRole(ctx, role, checks, began); err != nil {
				fail(err)
				return
			}
			close(ready[role.Name])
		})
	}
	all.Wait()
	return context.Cause(ctx)
}

// startRole starts all ranks before it waits for any, since they wait for each other.
func (d *Deployment) startRole(ctx context.Context, role *pb.ArmRole, checks deploy.Checks, began time.Time) error {
	places := slices.DeleteFunc(slices.Clone(d.places), func(place *pb.ProcessPlace) bool {
		return place.Role != role.Name
	})
	started := time.Now()
	if err := d.startOn(ctx, d.gang.membersOf(places), role.Name); err != nil || role.Ready.GetCheck() == nil {
		return err
	}
	leaders := slices.DeleteFunc(slices.Clone(d.view.Addresses), func(a *pb.ProcessAddress) bool {
		return a.Role != role.Name || a.Rank > 0
	})
	return inParallel(leaders, func(leader *pb.ProcessAddress) error {
		check := func(ctx context.Context) error { return d.checkReady(ctx, role.Ready, leader, checks) }
		if err := d.awaitReplica(ctx, leader, check, began); err != nil {
			return err
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.replicaStartups[roles.Name(leader)] = time.Since(started).Microseconds()
		return nil
	})
}

func (d *Deployment) awaitReplica(
	ctx context.Context, leader *pb.ProcessAddress, check func(context.Context) error, began time.Time,
) error {
	timeout := time.Duration(d.arm.ReadyTimeoutUs) * time.Microsecond
	waiting, cancel := context.WithDeadline(ctx, began.Add(timeout))
	defer cancel()
	last := errors.New("it gave no answer")
	for {
		err := check(waiting)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case waiting.Err() != nil:
			return d.notReady(leader, deploy.NotReady(timeout, last))
		}
		last = err
		time.Sleep(readyPoll)
	}
}

// notReady names a replica's other ranks too, since one that never joined keeps rank 0 waiting in silence.
func (d *Deployment) notReady(leader *pb.ProcessAddress, cause error) error {
	var ranks []string
	for _, place := range d.places {
		if place.Role == leader.Role && place.Replica == leader.Replica && place.Rank > 0 {
			ranks = append(ranks, fmt.Sprintf("%s on host %s %s",
				roles.Name(place), d.gang.members[place.Node].host(), d.logs[d.logOf(place)].describeEnd()))
		}
	}
	advice := ""
	if len(ranks) > 0 {
		ranks = ranks[:min(len(ranks), maxNamedRanks)]
		advice = "; one of its ranks may never have joined: " + strings.Join(ranks, "; ")
	} else if leader.Host != deploy.Loopback {
		advice = "; it must listen on ${host}"
	}
	err := fmt.Errorf("process %s: %w%s", roles.Name(leader), cause, advice)
	_ = d.blame(d.failureOf(leader, err.Error()))
	return err
}

func (d *Deployment) checkReady(
	ctx context.Context, ready *pb.Readiness, self *pb.ProcessAddress, checks deploy.Checks,
) error {
	switch check := ready.Check.(type) {
	case *pb.Readiness_Tcp:
		// Some servers take one connection at a time, so this one is closed at once.
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", roles.HostPort(self))
		if err != nil {
			return err
		}
		return conn.Close()
	case *pb.Readiness_LogPattern:
		if !d.logs[d.logOf(self)].hasMatched() {
			return fmt.Errorf("no line of its log matches %s", check.LogPattern)
		}
		return nil
	}
	page, err := checks.Get(ctx, d.view.URL(self, ready.GetPage()))
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(ready.Counts)) {
		if err := checkCount(page, d.view.Text(self, path), d.view.Text(self, ready.Counts[path])); err != nil {
			return err
		}
	}
	return nil
}

// checkCount fails until a JSON page has at least some number, or a list of that length, at a dotted path.
func checkCount(page []byte, path, least string) error {
	wanted, err := strconv.ParseFloat(least, 64)
	if err != nil {
		return fmt.Errorf("the count for %s is %q, which is no number", path, least)
	}
	document, err := fastjson.ParseBytes(page)
	if err != nil {
		return fmt.Errorf("its page is no JSON: %.200q", page)
	}
	var count float64
	switch value := document.Get(strings.Split(path, ".")...); {
	case value == nil:
		return fmt.Errorf("its page has no %s: %.200s", path, text.Line(string(page)))
	case value.Type() == fastjson.TypeArray:
		count = float64(len(value.GetArray()))
	default:
		count = value.GetFloat64()
	}
	if count < wanted {
		return fmt.Errorf("%s is %g, and must reach %g", path, count, wanted)
	}
	return nil
}
