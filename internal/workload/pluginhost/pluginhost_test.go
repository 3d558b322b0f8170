package pluginhost

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestLocateProgram(t *testing.T) {
	header := elf.Header64{Machine: uint16(elf.EM_S390), Version: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	foreign, err := binary.Append(nil, binary.LittleEndian, header)
	Must(t, err)
	dir := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, "foreign"), foreign, 0o700))
	Must(t, os.WriteFile(filepath.Join(dir, "script"), []byte("#!/bin/sh\n"), 0o700))
	Must(t, os.WriteFile(filepath.Join(dir, "plain"), []byte("#!/bin/sh\n"), 0o600))
	for name, want := range map[string]string{
		"./script": filepath.Join(dir, "script") + " <nil>",
		"python3":  "python3 <nil>",
		"plain":    "not executable",
		"foreign":  "built for linux/s390",
	} {
		Says(t, fmt.Sprintln(locateProgram(name, dir)), want)
	}
}

func TestExplainHandshake(t *testing.T) {
	for message, want := range map[string]string{
		"Unrecognized remote plugin message: hello\nadvice": `it printed "hello" in place of the handshake`,
		"Unrecognized remote plugin message: \nadvice":      "its output ended before the handshake",
		"timeout while waiting\nadvice":                     "handshake: timeout while waiting",
	} {
		explained := explainHandshake(errors.New(message)).Error()
		Says(t, explained, want)
		Omits(t, explained, "advice")
	}
}
