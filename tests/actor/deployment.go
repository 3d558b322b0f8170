package main

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// parts return only when they fail.
var parts = map[string]func(args []string) error{
	"on-gpus": onGPUs, "follow": follow, "route": route, "forward": forward, "profiled": profiled,
}

// onGPUs becomes a command that holds a lock on each of its GPUs until it ends. It notes any that another has.
func onGPUs(command []string) error {
	for index := range strings.SplitSeq(os.Getenv("CUDA_VISIBLE_DEVICES"), ",") {
		// Unlike a file of package os, this one stays open in the command.
		lock, err := syscall.Open(filepath.Join(testDir, uuidOf(index)), syscall.O_CREAT|syscall.O_RDONLY, 0o644)
		if err != nil {
			return err
		}
		if err := syscall.Flock(lock, syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			note := fmt.Appendf(nil, "GPU %s of %s, for %v: %v", index, os.Getenv("ACTOR_HOST"), command, err)
			if err := os.WriteFile(filepath.Join(testDir, "shared-gpus"), note, 0o644); err != nil {
				return err
			}
		}
	}
	program, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	return syscall.Exec(program, command, os.Environ())
}

// follow is a rank that crashes when it loses rank 0, whose URL it is given.
func follow(args []string) error {
	for joined := false; ; time.Sleep(100 * time.Millisecond) {
		response, err := http.Head(args[0] + "/health")
		switch {
		case err == nil:
			response.Body.Close()
			joined = true
		case joined:
			return err
		}
	}
}

// route gives requests to workers in turn. It outlives them, and answers 502 for one that is gone.
func route(args []string) error {
	flags := flag.NewFlagSet("route", flag.ExitOnError)
	address := flags.String("listen", "", "")
	breaker := flags.String("fail-if", "", "a file that makes it fail one request, after those that probe it")
	if err := flags.Parse(args); err != nil {
		return err
	}
	var workers []http.Handler
	for _, worker := range flags.Args() {
		target, err := url.Parse(worker)
		if err != nil {
			return err
		}
		workers = append(workers, httputil.NewSingleHostReverseProxy(target))
	}
	const failing = 4
	var requests atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("/v1/models", workers[0])
	mux.HandleFunc("/v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		number := int(requests.Add(1))
		if _, err := os.Stat(*breaker); err == nil && number == failing {
			http.Error(w, "broken", http.StatusInternalServerError)
			return
		}
		// Otherwise the answer's first bytes close the request's body, which the proxy may still be reading.
		_ = http.NewResponseController(w).EnableFullDuplex()
		workers[number%len(workers)].ServeHTTP(w, r)
	})
	return http.ListenAndServe(*address, mux)
}

// forward prints a port that leads to a socket's path, which is the one way out of a network namespace.
func forward(args []string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	for {
		near, err := listener.Accept()
		if err != nil {
			return err
		}
		far, err := net.Dial("unix", args[0])
		if err != nil {
			return err
		}
		go copyAndClose(near, far)
		go copyAndClose(far, near)
	}
}

func copyAndClose(to, from net.Conn) {
	defer to.Close()
	// However the copy ends, the other side learns of it by the close.
	_, _ = io.Copy(to, from)
}
