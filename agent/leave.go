package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	idlePoll = 250 * time.Millisecond
	// minDeliveryTime is given to the last records even if stopping the server used up the grace period.
	minDeliveryTime = 10 * time.Second
	// usualDeliveryTime passes before a wait is worth a line in the log.
	usualDeliveryTime = time.Second
)

var errLeaving = errors.New("the agent was told to stop, and handed the block back")

func (w *worker) awaitReasonToLeave(ctx, linked context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-linked.Done():
			return
		case <-time.After(idlePoll):
			if w.leaveIfIdle() {
				return
			}
		}
	}
}

// leaveIfIdle decides under the lock, so that no block starts between the decision and the leaving.
func (w *worker) leaveIfIdle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.idleSince.IsZero() || w.state.Busy || len(w.state.Held) > 0 {
		w.idleSince = time.Now()
	}
	if w.config.ExitWhenIdle <= 0 || time.Since(w.idleSince) <= w.config.ExitWhenIdle {
		return false
	}
	w.state.Leaving = true
	w.log.Info("exiting, with no work", "for", w.config.ExitWhenIdle)
	return true
}

// leave hands back the block, and calls unlink once the spool is empty or the grace period is over.
func (w *worker) leave(unlink func()) {
	graceEnds := time.Now().Add(w.config.Grace)
	w.update(func() {
		w.state.Leaving = true
		if w.stopBlock != nil {
			w.stopBlock(errLeaving)
		}
	})
	w.running.Wait()
	wait := max(time.Until(graceEnds), minDeliveryTime)
	giveUp := time.AfterFunc(wait, unlink)
	defer giveUp.Stop()
	// This is said early, since whatever stops the agent may kill it before the wait is over.
	announce := time.AfterFunc(usualDeliveryTime, func() {
		for _, key := range w.snapshot().Held {
			w.logOf(key).Warn("waiting for the controller to take the last records; another signal abandons them",
				"at_most", wait.Round(time.Second).String(), "kept_in", w.spoolDir())
		}
	})
	defer announce.Stop()
	w.delivering.Wait()
	unlink()
}

// abandon notes the records of an attempt that this agent will not deliver.
func (w *worker) abandon(key *pb.AttemptKey, records uint64) {
	if records == 0 {
		return
	}
	w.logOf(key).Warn("abandoning records that the controller has not acknowledged", "records", records)
	w.update(func() { w.undelivered += records })
}

// undeliveredError is called once every delivery has ended.
func (w *worker) undeliveredError() error {
	if w.undelivered == 0 {
		return nil
	}
	return fmt.Errorf("the controller did not take %s in %s; an agent that starts with the same --data delivers "+
		"them, and otherwise their block runs again", text.Count(w.undelivered, "record"), w.spoolDir())
}
