package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/internal/serving/sim"
)

// share is a flag written as 5% or as 0.05.
type share float64

func (s *share) String() string { return fmt.Sprint(float64(*s)) }
func (*share) Type() string     { return "share" }

func (s *share) Set(spelled string) error {
	digits, isPercent := strings.CutSuffix(spelled, "%")
	value, err := strconv.ParseFloat(digits, 64)
	if isPercent {
		value /= 100
	}
	if err != nil || !(value >= 0 && value <= 10) {
		return errors.New("expected a share such as 5% or 0.05")
	}
	*s = share(value)
	return nil
}

func simCommand() *cobra.Command {
	config := sim.Config{Confidence: 0.5, Log: os.Stderr}
	var host string
	var port, slots uint16
	cmd := &cobra.Command{
		Use:     "sim --port N",
		Short:   "Serve a simulated model with known timing",
		Args:    cobra.NoArgs,
		Long:    "Serve a simulated model with known timing, for trying plans. Every result that used it says so.",
		Example: examples("sim --port 8000 --ttft 50ms --token-gap 10ms --launch-noise 2%"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.Slots = int(slots)
			return serveSim(cmd.Context(), net.JoinHostPort(host, fmt.Sprint(port)), config)
		},
	}
	f := cmd.Flags()
	f.StringVar(&host, "host", "127.0.0.1", "the address to listen on")
	f.Uint16Var(&port, "port", 8000, "the port to listen on")
	f.DurationVar(&config.TTFT, "ttft", 20*time.Millisecond, "the time to the first token")
	f.DurationVar(&config.PrefillPerToken, "prefill-per-token", 0,
		"what each prompt token that is not cached adds to it")
	f.DurationVar(&config.TokenGap, "token-gap", 5*time.Millisecond, "the time between tokens")
	f.DurationVar(&config.LoadTime, "load-time", 0, "how long the server is not ready")
	f.Var((*share)(&config.LaunchNoise), "launch-noise", "the standard deviation of a factor on all times of a launch")
	f.Var((*share)(&config.RequestNoise), "request-noise", "the same, for each request")
	f.Var((*share)(&config.HostNoise), "host-noise", "the same, changing over time alike in all simulators of a host")
	f.Var((*share)(&config.Slowdown), "slowdown", "how much each further request in flight lengthens all times")
	f.Uint16Var(&slots, "slots", 0, "serve this many requests at once, and queue the others (default no limit)")
	f.BoolVar(&config.PrefixCache, "prefix-cache", false, "skip the prefill of prefixes that were seen before")
	f.StringVar(&config.Answer, "answer", "", "answer with this text")
	f.BoolVar(&config.Recall, "recall", false,
		"answer with the first long number in the prompt, as the needle workload asks")
	f.IntVar(&config.AnswerTokens, "answer-tokens", 0,
		"stop after this many tokens, unless the request ignores the end")
	f.IntVar(&config.ReasoningTokens, "reasoning-tokens", 0, "reason for this many tokens before the answer")
	f.Var((*share)(&config.DraftAcceptance), "draft-acceptance", "report speculative decoding with this share accepted")
	f.Var((*share)(&config.Confidence), "confidence", "the probability of each token in logprobs; 0 sends none")
	f.StringVar(&config.APIKey, "api-key", "", "require this key")
	f.Uint64Var(&config.Seed, "seed", 0, "fix the noise")
	return cmd
}

func serveSim(ctx context.Context, address string, config sim.Config) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "listening on", listener.Addr())
	server := &http.Server{Handler: sim.New(config), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
