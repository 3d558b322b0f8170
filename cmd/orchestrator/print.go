package main

import (
	"fmt"
	"os"

	"golang.org/x/term"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/results/render"
	"github.com/orchestrator/orchestrator/internal/text"
)

func warn(message string) { fmt.Fprintln(os.Stderr, "warning:", text.Line(message)) }

func stdoutIsTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) }

// printMessage prints one line of JSON.
func printMessage(message proto.Message) error {
	encoded, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("%s\n", encoded)
	return err
}

// printList prints a table, or a line of JSON for each item.
func printList[M proto.Message](items []M, asJSON bool, table func([]M) *page.Table) error {
	if asJSON {
		return printMessages(items)
	}
	t := render.NewTerminal(os.Stdout)
	t.Table(table(items))
	return t.Flush()
}

func printMessages[M proto.Message](items []M) error {
	for _, item := range items {
		if err := printMessage(item); err != nil {
			return err
		}
	}
	return nil
}
