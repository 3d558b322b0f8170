// Package controller schedules experiments across agents, stores their rows and gives their verdicts.
//
// controller.go wires together the packages under internal/, network.go serves them on a port, and webhook.go sets up
// the sending of events.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"google.golang.org/grpc"

	"github.com/orchestrator/orchestrator/controller/internal/api"
	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/controller/internal/experiments"
	"github.com/orchestrator/orchestrator/controller/internal/scheduler"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/controller/internal/studies"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
)

// drainTime is how long calls that are under way may go on after the stop.
const drainTime = 10 * time.Second

// Config configures a controller. DataDir is required.
type Config struct {
	DataDir string
	// Listen is the address for agents, clients and browsers. Without it, only DataDir's private socket is served.
	Listen string
	// CertFile and KeyFile replace the certificate that the controller would make for itself.
	CertFile, KeyFile string
	// TLSNames are more host names and addresses for the certificate that it makes. Only browsers need them.
	TLSNames []string
	// Lease is how long an agent may be silent before its block is lost. The default is a minute.
	Lease time.Duration
	// Webhook, if set, is told of verdicts, confirmed regressions and agents that leave service.
	Webhook *Webhook
	// Ready is called once calls are served, with the address that Listen came to, or nil.
	Ready func(net.Addr)
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// ErrDataInUse is wrapped by Run's error when another process holds the data folder.
var ErrDataInUse = errors.New("the data folder is in use")

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	config.Log = cmp.Or(config.Log, slog.Default())
	config.Lease = cmp.Or(config.Lease, time.Minute)
	unlock, err := lockFolder(config.DataDir)
	if err != nil {
		return err
	}
	defer unlock()
	data, err := store.Open(config.DataDir)
	if err != nil {
		return err
	}
	defer data.Close()
	if damage := data.Damaged(); damage != nil {
		config.Log.Error("serving what is whole, for reading only", "cause", damage)
	}
	sendEvents, err := config.eventSender(data)
	if err != nil {
		return err
	}
	// An embedded controller never needs a certificate.
	identity := sync.OnceValues(config.identity)
	parts, err := assemble(config, data, identity)
	if err != nil {
		return err
	}
	parts.Stopping = ctx.Done()

	var address net.Addr
	if config.Listen != "" {
		network, err := serveNetwork(config, parts, identity)
		if err != nil {
			return err
		}
		defer network.stop()
		address = network.listener.Addr()
	}
	socket, err := listenPrivately(config.DataDir)
	if err != nil {
		return err
	}
	local := api.NewServer(parts, auth.AdmitLocal)
	go func() { _ = local.Serve(socket) }()
	defer socket.Close()
	defer drain(local)
	if config.Ready != nil {
		config.Ready(address)
	}
	var work sync.WaitGroup
	work.Go(func() { parts.Scheduler.Run(ctx) })
	work.Go(func() { parts.Experiments.Run(ctx) })
	work.Go(func() { parts.Studies.Run(ctx) })
	work.Go(func() { sendEvents(ctx) })
	work.Wait()
	return nil
}

func assemble(config Config, data *store.Store, identity func() (auth.Identity, error)) (api.Parts, error) {
	tokens, err := auth.LoadTokens(data, func() (string, error) {
		own, err := identity()
		return own.Pin, err
	})
	if err != nil {
		return api.Parts{}, err
	}
	fleet, err := scheduler.New(data, config.Lease, config.Log)
	if err != nil {
		return api.Parts{}, err
	}
	service := experiments.New(data, fleet, config.Log)
	return api.Parts{
		Store:       data,
		Scheduler:   fleet,
		Experiments: service,
		Studies:     studies.New(data, fleet, service, config.Log),
		Tokens:      tokens,
	}, nil
}

func (c Config) identity() (auth.Identity, error) {
	if c.CertFile != "" || c.KeyFile != "" {
		return auth.SuppliedIdentity(c.CertFile, c.KeyFile)
	}
	return auth.OwnIdentity(c.DataDir, c.TLSNames...)
}

func drain(server *grpc.Server) {
	limit := time.AfterFunc(drainTime, server.Stop)
	defer limit.Stop()
	server.GracefulStop()
}

func lockFolder(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "controller.lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		holder, _ := os.ReadFile(lock.Path())
		return nil, fmt.Errorf("%w: process %s holds %s", ErrDataInUse, strings.TrimSpace(string(holder)), dir)
	}
	// On a full disk the holder goes unnamed, and the data can still be read.
	_ = os.WriteFile(lock.Path(), fmt.Appendln(nil, os.Getpid()), 0o600)
	return func() { lock.Close() }, nil
}

func listenPrivately(dataDir string) (net.Listener, error) {
	path, err := connect.Socket(dataDir)
	if err != nil {
		return nil, err
	}
	// The folder's lock is held, so a socket that is there is a dead one.
	_ = os.Remove(path)
	return net.Listen("unix", path)
}
