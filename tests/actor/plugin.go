package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/orchestrator/orchestrator/plugins"
)

// habit is the way in which a plugin misbehaves. With one that is named nowhere below, it behaves.
type habit string

type noSettings struct{}

// serve always leaves a child in a session of its own, which the host must find and stop.
func (h habit) serve() {
	log.SetFlags(0)
	log.Println("last words of", h)
	child := exec.Command("sleep", "600")
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := child.Start(); err != nil {
		log.Fatal(err)
	}
	h.beforeHandshake()
	plugins.Serve(plugins.Definition[noSettings]{Name: string(h), Cases: h.cases, Check: h.check}.Workload())
}

func (h habit) beforeHandshake() {
	switch h {
	case "noise":
		fmt.Println("Loading model...")
	case "other-version":
		plugins.Handshake.ProtocolVersion = 99
	case "mute":
		time.Sleep(time.Hour)
	case "environment":
		log.Fatal(strings.Join(os.Environ(), "\n"))
	}
}

func (h habit) cases(ctx context.Context, _ noSettings, draw *plugins.Draw) error {
	for i := range draw.Count {
		c := &plugins.Case{Id: strconv.Itoa(i), Request: &plugins.Request{Prompt: "one two three", MaxTokens: 2}}
		if err := h.alter(ctx, c, draw); err != nil {
			return err
		}
		if err := draw.Emit(c); err != nil {
			return err
		}
	}
	return nil
}

func (h habit) alter(ctx context.Context, c *plugins.Case, draw *plugins.Draw) (err error) {
	switch h {
	case "crash":
		panic("out of ideas")
	case "hang":
		time.Sleep(time.Hour)
	case "random-ids":
		c.Id = rand.Text()
	case "random-openings":
		c.Request.Prompt = rand.Text()
	case "embeddings":
		c.Request = &plugins.Request{Path: "/v1/embeddings", BodyJson: `{"input": "one two three"}`}
	case "token-ids":
		c.Request.TokenIds, err = draw.Tokenizer.Tokenize(ctx, c.Request.Prompt)
		c.Request.Prompt = ""
	}
	return err
}

func (h habit) check(_ context.Context, _ noSettings, exchange *plugins.Exchange) (*plugins.Grade, error) {
	passed := true
	switch h {
	case "crash-in-check":
		os.Exit(3)
	case "slow-check":
		time.Sleep(time.Second)
	case "embeddings":
		passed = strings.Contains(string(exchange.Answer.Text), "embedding")
	}
	return &plugins.Grade{Passed: &passed}, nil
}
