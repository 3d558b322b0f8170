package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/orchestrator/orchestrator/internal/rpc/client"
)

// askingStatus is the argument under which this program times calls for an experiment's status.
const askingStatus = "asking-status"

// timeStatus asks from another process, where a call does not queue behind the feeders' own goroutines. The returned
// function ends that, and gives the seconds of each call.
func (l *lab) timeStatus(id string) (stop func() []float64) {
	command := exec.Command(must(os.Executable()), askingStatus, l.address, id)
	command.Dir = l.dir
	command.Stderr = os.Stderr
	input := must(command.StdinPipe())
	lines := bufio.NewScanner(must(command.StdoutPipe()))
	check(command.Start())
	// The first call connects.
	lines.Scan()
	return func() (seconds []float64) {
		check(input.Close())
		for lines.Scan() {
			seconds = append(seconds, must(strconv.ParseFloat(lines.Text(), 64)))
		}
		check(command.Wait())
		return seconds
	}
}

// askStatus prints the seconds of each call, until its input ends.
func askStatus(address, id string) {
	controller := must(client.Dial((&lab{address: address}).target("admin")))
	defer controller.Close()
	stop := every(50*time.Millisecond, func() {
		asked := time.Now()
		must(controller.Status(context.Background(), id))
		fmt.Println(time.Since(asked).Seconds())
	})
	must(io.Copy(io.Discard, os.Stdin))
	stop()
}
