package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"syscall"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// firstTestPort is below the ports that Linux gives to any socket that asks, and below those of agents.
const firstTestPort = 10_000

// portsTried keeps a test from getting the port of one that has just ended.
var portsTried atomic.Int32

// freePort is for a server that cannot choose a port and say which, and may bind it a minute later. It holds the UDP
// port of that number, which tells other runs of the tests to keep off.
func (r *rig) freePort() string {
	r.Helper()
	for range 1000 {
		port := strconv.Itoa(firstTestPort + int(portsTried.Add(1)))
		claim, err := net.ListenPacket("udp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		r.Cleanup(func() { claim.Close() })
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			Must(r, listener.Close())
			return port
		}
	}
	r.Fatal("no port is free")
	return ""
}

// startServer runs a program until the test ends, and waits until it answers at a URL.
func (r *rig) startServer(readyURL, program string, args ...string) {
	r.Helper()
	server := r.startProgram(program, args...)
	r.Cleanup(func() {
		// Killed outright, it would leave its workers behind.
		server.signal(syscall.SIGTERM)
		Await(r, program+" stops", server.hasEnded)
	})
	Await(r, program+" is ready", func() bool { return server.hasEnded() || answers(readyURL) })
	if server.hasEnded() {
		r.Fatalf("%s ended before it was ready:\n%s", program, server.all())
	}
}

func answers(url string) bool {
	response, err := http.Get(url)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// model makes a file of random weights. For the flags, see tests/tinygguf.
func (r *rig) model(flags ...string) string {
	r.Helper()
	path := r.path("tiny.gguf")
	r.startProgram(built(r.T, "tinygguf"), append(flags, "-o", path)...).exits(0)
	return path
}

// llama returns the command of a real llama-server, as a YAML list.
func (r *rig) llama(modelFlags ...string) string {
	r.Helper()
	Slow(r)
	const flags = `--host, 127.0.0.1, --port, "${port}", --offline, --metrics, -np, 4, -c, 16384, -t, 1, -fa, "off"`
	return fmt.Sprintf("[%s, -m, %s, --seed, 1, %s]", Program(r, "llama-server"), r.model(modelFlags...), flags)
}

// ollama prepares a real Ollama with one model of random weights, named tiny. It returns the keys of an arm that
// launches it, for a YAML mapping in braces.
func (r *rig) ollama() string {
	r.Helper()
	Slow(r)
	program := Program(r, "ollama")
	home := r.path("ollama")
	address := "127.0.0.1:" + r.freePort()
	r.write("ollama/Modelfile", "FROM "+r.model()+"\nPARAMETER num_thread 1\n")

	// Only a running server can import a model.
	command := []string{"HOME=" + home, "OLLAMA_NO_CLOUD=1", "OLLAMA_HOST=" + address, program}
	r.startServer("http://"+address+"/api/version", "env", append(command, "serve")...)
	r.startProgram("env", append(command, "create", "tiny", "--file", "ollama/Modelfile")...).exits(0)

	const arm = `command: [%q, serve], env: {HOME: %q, OLLAMA_NO_CLOUD: "1", OLLAMA_HOST: "127.0.0.1:${port}"}`
	return fmt.Sprintf(arm, program, home)
}
