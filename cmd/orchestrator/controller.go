package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/controller"
)

func controllerCommand() *cobra.Command {
	var config controller.Config
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Serve a fleet",
		Args:  cobra.NoArgs,
		Long: `Serve agents, clients and the dashboard on one TLS port. At its first start, the controller writes
admin.token and agent.token in the data folder.`,
		Example: examples("controller --listen :7700 --data /var/lib/orchestrator"),
	}
	logger := logFlag(cmd)
	f := cmd.Flags()
	f.StringVar(&config.Listen, "listen", "127.0.0.1:7700", "the address to serve")
	f.StringVar(&config.DataDir, "data", "", "the data folder (ORCHESTRATOR_DATA)")
	f.StringVar(&config.CertFile, "tls-cert", "",
		"your own certificate chain, in place of one that the controller makes")
	f.StringVar(&config.KeyFile, "tls-key", "", "the key of --tls-cert")
	f.StringSliceVar(&config.TLSNames, "tls-name", nil,
		"a host name or address by which browsers reach the dashboard; repeat it for more")
	f.DurationVar(&config.Lease, "lease", time.Minute,
		"how long an agent may be silent before its block is run again")
	hookURL := f.String("webhook", "", "post verdicts, confirmed regressions and agents that leave service to this "+
		"`URL`; give a secret one in ORCHESTRATOR_WEBHOOK")
	secretFile := f.String("webhook-secret-file", "",
		"sign the webhook's calls with this secret (default: webhook.secret, made in the data folder)")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.MarkFlagsMutuallyExclusive("tls-cert", "tls-name")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		config.Log = logger()
		config.Webhook, err = webhookOf(cmp.Or(*hookURL, os.Getenv("ORCHESTRATOR_WEBHOOK")), *secretFile)
		if err != nil {
			return badInput(err)
		}
		return runController(cmd.Context(), config)
	}
	return cmd
}

// webhookOf returns nil without a URL.
func webhookOf(address, secretFile string) (*controller.Webhook, error) {
	switch {
	case address != "":
		return controller.NewWebhook(address, secretFile)
	case secretFile != "":
		return nil, errors.New("--webhook-secret-file needs --webhook or ORCHESTRATOR_WEBHOOK")
	}
	return nil, nil
}

func runController(ctx context.Context, config controller.Config) error {
	if config.Lease < time.Second {
		return badInput(errors.New("--lease must be at least 1s"))
	}
	if _, _, err := net.SplitHostPort(config.Listen); err != nil {
		return badInput(err)
	}
	for i, name := range config.TLSNames {
		spelled, err := certificateName(name)
		if err != nil {
			return badInput(err)
		}
		config.TLSNames[i] = spelled
	}
	dir, err := dataFolder(config.DataDir)
	if err != nil {
		return err
	}
	config.DataDir = dir
	config.Ready = func(address net.Addr) { config.Log.Info("listening", "address", address.String(), "data", dir) }
	return embedded.RunAfterHandover(ctx, config)
}

var hostName = regexp.MustCompile(`^(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*$`)

// certificateName spells a host name or an address as a browser will look for it.
func certificateName(typed string) (string, error) {
	name := strings.ToLower(strings.TrimSuffix(strings.Trim(typed, " []"), "."))
	if net.ParseIP(name) == nil && !hostName.MatchString(name) {
		return "", fmt.Errorf(
			"--tls-name takes an ASCII host name or an IP address, without https:// or a port; got %.100q", typed)
	}
	return name, nil
}
