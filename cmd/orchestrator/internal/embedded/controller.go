// Package embedded runs a controller inside a command, and its agents as children, for those who have no fleet.
//
// Whichever command holds the database serves a Unix socket. The others dial it, and one takes over when the holder
// exits (controller.go). agents.go decides which agents a plan needs, and agentprocess.go runs each as a child.
package embedded

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/controller"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
)

const (
	takeoverInterval = 50 * time.Millisecond
	// handoverTime is how long a lasting controller waits for a passing command to let go of the data folder.
	handoverTime = 2 * time.Second
)

// Controller is the controller of a data folder, in this process or in whichever holds the folder.
type Controller struct {
	Address string

	dataDir string
	socket  string
	logTo   io.Writer
	log     *slog.Logger
	cancel  context.CancelFunc
	// served is closed by markServed once some process serves the folder.
	served     chan struct{}
	markServed func()
	ended      chan struct{}
}

// Start returns once the folder is served. If another process holds it, this one takes over when that one exits, and
// calls fail if it then cannot.
func Start(dataDir string, logTo io.Writer, fail func(error)) (*Controller, error) {
	socket, err := connect.Socket(dataDir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &Controller{
		Address: connect.SocketPrefix + socket,
		dataDir: dataDir,
		socket:  socket,
		logTo:   logTo,
		log:     errorLog(logTo),
		cancel:  cancel,
		served:  make(chan struct{}),
		ended:   make(chan struct{}),
	}
	c.markServed = sync.OnceFunc(func() { close(c.served) })
	var failure error
	go func() {
		defer close(c.ended)
		failure = c.serve(ctx)
		if failure != nil {
			fail(failure)
		}
	}()
	select {
	case <-c.served:
		return c, nil
	case <-c.ended:
		cancel()
		return nil, failure
	}
}

// Stop lets go of the folder.
func (c *Controller) Stop() {
	c.cancel()
	<-c.ended
}

func (c *Controller) serve(ctx context.Context) error {
	config := controller.Config{DataDir: c.dataDir, Log: c.log, Ready: func(net.Addr) { c.markServed() }}
	for {
		if err := controller.Run(ctx, config); !errors.Is(err, controller.ErrDataInUse) {
			return err
		}
		c.checkHolder()
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(takeoverInterval):
		}
	}
}

// checkHolder marks the folder as served once the process that holds it answers.
func (c *Controller) checkHolder() {
	select {
	case <-c.served:
	default:
		if conn, err := net.Dial("unix", c.socket); err == nil {
			conn.Close()
			c.markServed()
		}
	}
}

// RunAfterHandover runs a lasting controller, whose data folder an embedded one may hold for a moment.
func RunAfterHandover(ctx context.Context, config controller.Config) error {
	deadline := time.Now().Add(handoverTime)
	for {
		err := controller.Run(ctx, config)
		if !errors.Is(err, controller.ErrDataInUse) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
