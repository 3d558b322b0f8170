package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/orchestrator/orchestrator/plugins"
)

// servePlugin serves a workload with the named habit. It always starts a child in a session of its own.
func servePlugin(habit string) {
	log.SetFlags(0)
	log.Println("last words of", habit)
	child := exec.Command("sleep", "600")
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := child.Start(); err != nil {
		log.Fatal(err)
	}
	switch habit {
	case "noise":
		fmt.Println("Loading model...")
	case "other-version":
		plugins.Handshake.ProtocolVersion = 99
	case "mute":
		time.Sleep(time.Hour)
	case "environment":
		log.Fatal(strings.Join(os.Environ(), "\n"))
	}
	plugins.Serve(plugins.Definition[struct{}]{
		Name: habit,
		Cases: func(ctx context.Context, _ struct{}, draw *plugins.Draw) (err error) {
			for i := 0; i < draw.Count && err == nil; i++ {
				c := &plugins.Case{Id: fmt.Sprint(i), Request: &plugins.Request{Prompt: "one two three", MaxTokens: 2}}
				if err = shape(ctx, habit, c, draw); err == nil {
					err = draw.Emit(c)
				}
			}
			return err
		},
		Check: func(_ context.Context, _ struct{}, e *plugins.Exchange) (*plugins.Grade, error) {
			switch habit {
			case "crash-in-check":
				os.Exit(3)
			case "slow-check":
				time.Sleep(time.Second)
			}
			return &plugins.Grade{Passed: new(habit != "embeddings" || strings.Contains(string(e.Answer.Text), "embedding"))}, nil
		},
	}.Workload())
}

func shape(ctx context.Context, habit string, c *plugins.Case, draw *plugins.Draw) (err error) {
	switch habit {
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
