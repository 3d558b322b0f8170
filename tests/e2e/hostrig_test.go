package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"sync"
)

// host is where some of a fleet's agents run. It is a network namespace where the machine gives one, and otherwise an
// address of loopback.
type host struct {
	fleet         *fleet
	name, address string
	// enter starts a command that is to run on it.
	enter []string
	// relay carries its agents' connections to the controller, which they reach at entrance.
	relay    *relay
	entrance string
}

var newSwitch = []string{"unshare", "--map-root-user", "--net"}

// whyNoNamespaces is nil where hosts are network namespaces.
var whyNoNamespaces = sync.OnceValue(func() error {
	const trial = "nsenter --version && ip link add switch type bridge && ip link add port type veth"
	output, err := exec.Command(newSwitch[0], append(newSwitch[1:], "sh", "-c", trial)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("this machine gives no network namespaces on a switch: %w: %s", err, output)
	}
	return nil
})

// hosts makes h1 and on. As namespaces, they have no route but to each other.
func (f *fleet) hosts(count int) (hosts []*host) {
	f.Helper()
	var onSwitch []string
	if whyNoNamespaces() == nil {
		onSwitch = entering(f.holdNamespace(newSwitch...))
		f.runIn(onSwitch, "ip link add switch up type bridge")
	}
	for number := 1; number <= count; number++ {
		h := &host{fleet: f, name: fmt.Sprint("h", number), address: fmt.Sprint("127.0.0.", 1+number)}
		if onSwitch != nil {
			h.address = fmt.Sprint("192.0.2.", number)
			h.plugInto(onSwitch)
		}
		h.relay = newRelayAt(f.rig, "unix", f.path(h.name))
		h.relay.pointAt(f.fleetAddress)
		h.entrance = h.start(built(f.T, "actor"), "forward", h.name).awaitOutput(`(127\S+)\n`)
		hosts = append(hosts, h)
	}
	return hosts
}

// holdNamespace returns the id of a process that stays in the namespace which a command makes.
func (r *rig) holdNamespace(command ...string) string {
	r.Helper()
	stay := []string{"sh", "-c", "echo made; exec sleep 1d"}
	holder := r.startProgram(command[0], slices.Concat(command[1:], stay)...)
	holder.awaitOutput("made")
	return strconv.Itoa(holder.Process.Pid)
}

func entering(holder string) []string {
	return []string{"nsenter", "--target", holder, "--user", "--net", "--preserve-credentials"}
}

func (r *rig) runIn(enter []string, format string, args ...any) {
	r.Helper()
	r.startProgram(enter[0], slices.Concat(enter[1:], []string{"sh", "-ec", fmt.Sprintf(format, args...)})...).exits(0)
}

func (h *host) plugInto(onSwitch []string) {
	f := h.fleet
	holder := f.holdNamespace(slices.Concat(onSwitch, []string{"unshare", "--net"})...)
	h.enter = entering(holder)
	f.runIn(onSwitch, "ip link add %s up master switch type veth peer name uplink netns %s", h.name, holder)
	f.runIn(h.enter, "ip address add %s/24 dev uplink; ip link set uplink up; ip link set lo up", h.address)
}

// start gives the stand-in for nvidia-smi the host's name, so that each has GPUs of its own.
func (h *host) start(command ...string) *process {
	h.fleet.Helper()
	return h.fleet.startProgram("env", slices.Concat([]string{"ACTOR_HOST=" + h.name}, h.enter, command)...)
}

func (h *host) startAgent(name, gpus string) {
	f := h.fleet
	f.Helper()
	args := f.agentArgs(name,
		"--gpus", gpus, "--label", "host="+h.name, "--address", h.address, "--controller", h.entrance)
	f.agents[name] = h.start(append([]string{built(f.T, "orchestrator")}, args...)...)
}

// cutOffFrom drops all that the host sends to others, without a word to the sender, until heal is called.
func (h *host) cutOffFrom(others ...*host) (heal func()) {
	const nobody = "02:00:00:00:00:01"
	for _, other := range others {
		h.fleet.runIn(h.enter, "ip neighbour replace %s dev uplink lladdr %s nud permanent", other.address, nobody)
	}
	return func() { h.fleet.runIn(h.enter, "ip neighbour flush dev uplink nud permanent") }
}
