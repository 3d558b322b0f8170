package main

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchestrator/orchestrator/controller"
)

// handoverTime is how long a controller waits for a passing command to let go of the data folder.
const handoverTime = 2 * time.Second

func logFlag(cmd *cobra.Command) func() *slog.Logger {
	format := choiceFlag(cmd, "log-format", "text", "json")
	return func() *slog.Logger {
		if format.value == "json" {
			return slog.New(slog.NewJSONHandler(os.Stderr, nil))
		}
		return slog.New(slog.NewTextHandler(os.Stderr, nil))
	}
}

func controllerCommand() *cobra.Command {
	var config controller.Config
	cmd := &cobra.Command{
		Use: "controller", Short: "Serve a fleet", Args: cobra.NoArgs,
		Long: `Serve agents, clients and the dashboard on one TLS port. At its first start, the controller writes admin.token
and agent.token in the data folder.`,
		Example: "  orchestrator controller --listen :7700 --data /var/lib/orchestrator",
	}
	f, logger := cmd.Flags(), logFlag(cmd)
	f.StringVar(&config.Listen, "listen", "127.0.0.1:7700", "the address to serve")
	f.StringVar(&config.DataDir, "data", "", "the data folder (ORCHESTRATOR_DATA)")
	f.StringVar(&config.CertFile, "tls-cert", "", "your own certificate chain, in place of one that the controller makes")
	f.StringVar(&config.KeyFile, "tls-key", "", "the key of --tls-cert")
	f.DurationVar(&config.Lease, "lease", time.Minute, "how long an agent may be silent before its block is run again")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Lease < time.Second {
			return badInput(errors.New("--lease must be at least 1s"))
		} else if _, _, err := net.SplitHostPort(config.Listen); err != nil {
			return badInput(err)
		}
		if config.DataDir, err = dataFolder(config.DataDir); err != nil {
			return err
		}
		config.Log = logger()
		config.Ready = func(address net.Addr) {
			config.Log.Info("listening", "address", address.String(), "data", config.DataDir)
		}
		for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
			if err := controller.Run(cmd.Context(), config); !errors.Is(err, controller.ErrDataInUse) || time.Since(began) > handoverTime {
				return err
			}
		}
	}
	return cmd
}
