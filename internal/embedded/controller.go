// Package embedded runs a controller and its agents inside a command, for those who have no fleet.
package embedded

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/controller"
	"github.com/orchestrator/orchestrator/internal/connect"
)

const takeoverInterval = 50 * time.Millisecond

// Controller is the controller of a data folder, in this process or in whichever holds the folder.
type Controller struct {
	Address string
	dataDir string
	log     *slog.Logger
	// Stop lets go of the folder.
	Stop func()
}

// Start returns once the folder is served. If another process holds it, this one takes over when that one exits, and
// calls fail if it then cannot.
func Start(dataDir string, log *slog.Logger, fail func(error)) (*Controller, error) {
	socket, err := connect.Socket(dataDir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	served, ended := make(chan struct{}), make(chan struct{})
	ready := sync.OnceFunc(func() { close(served) })
	var failure error
	go func() {
		defer close(ended)
		for ctx.Err() == nil {
			failure = controller.Run(ctx, controller.Config{DataDir: dataDir, Log: log, Ready: func(net.Addr) { ready() }})
			if !errors.Is(failure, controller.ErrDataInUse) {
				if failure != nil {
					fail(failure)
				}
				return
			}
			awaitTurn(ctx, socket, served, ready)
		}
	}()
	select {
	case <-served:
		return &Controller{connect.SocketPrefix + socket, dataDir, log, func() { cancel(); <-ended }}, nil
	case <-ended:
		cancel()
		return nil, failure
	}
}

func awaitTurn(ctx context.Context, socket string, served <-chan struct{}, ready func()) {
	select {
	case <-served:
	default:
		if conn, err := net.Dial("unix", socket); err == nil {
			conn.Close()
			ready()
		}
	}
	select {
	case <-ctx.Done():
	case <-time.After(takeoverInterval):
	}
}
