package placement

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// modelSeparator joins the GPU models of a gang whose roles' labels call for several.
	modelSeparator = " + "
	// maxModelChoices bounds a round's work where many such roles could each have many models.
	maxModelChoices = 32
)

// demand is what the blocks of an experiment need of a gang.
type demand struct {
	schedule *pb.Schedule
	// arms holds those that agents run, the hardest to place first.
	arms    []armDemand
	classes []*class
	// gpus is the most that an arm needs, and gpusOnOneHost the most that one could use of a single host.
	gpus, gpusOnOneHost int
	// modelChoices holds the ways to give each class a GPU model.
	modelChoices []modelChoice

	servers *supply
	// clients is nil unless the client is apart.
	clients *supply
}

type armDemand struct {
	index int
	// processes are in the order in which they are placed. The ranks of a replica stay together.
	processes []process
	gpus      int
}

type process struct {
	role          *pb.ArmRole
	replica, rank uint32
	// index is its place in the arm's layout.
	index int
	gpus  int
	// wholeNode is set for a plain arm with no gpus: it is placed as needing one, and gets all of a node's.
	wholeNode bool
	class     *class
}

// class is the roles, of all arms, that ask for the same labels. Their GPUs are of one model.
type class struct {
	index    int
	labels   map[string]string
	usesGPUs bool
	// hasLabels is by the index of a slot, and nil if there are no labels.
	hasLabels []bool
}

func (c *class) admits(s *slot) bool { return c.hasLabels == nil || c.hasLabels[s.index] }

// modelChoice is by the index of a class.
type modelChoice []string

func newDemand(e *Experiment, servers *supply, fleetSize int) *demand {
	servers.sortIntoPools()
	d := &demand{schedule: e.schedule, servers: servers}
	plainGPUs := plainArmGPUs(e, servers)
	for index, arm := range e.schedule.Arms {
		if experiment.IsLocal(arm) {
			d.addArm(index, arm, plainGPUs)
		}
	}
	slices.SortStableFunc(d.arms, func(a, b armDemand) int {
		return cmp.Or(cmp.Compare(b.largestProcess(), a.largestProcess()), cmp.Compare(b.gpus, a.gpus))
	})
	for _, c := range d.classes {
		if len(c.labels) > 0 {
			c.hasLabels = make([]bool, fleetSize)
			wanted := filter{labels: c.labels}
			for _, s := range servers.serving {
				c.hasLabels[s.index] = wanted.mismatch(s.Agent) == ""
			}
		}
	}
	d.modelChoices = slices.DeleteFunc(d.chooseModels(), func(models modelChoice) bool {
		return e.GpuModel != nil && d.gpus > 0 && d.nameOf(models) != *e.GpuModel
	})
	return d
}

// plainArmGPUs is what a plain arm with no gpus needs at least. It is 1 on a fleet with GPUs, which keeps the server
// off the agents that are there for clients and routers.
func plainArmGPUs(e *Experiment, servers *supply) int {
	placement := e.schedule.Placement
	wantsNone := placement != nil && placement.Gpus != nil && *placement.Gpus == 0
	beganWithout := e.GpuModel != nil && *e.GpuModel == ""
	hasGPUs := func(s *slot) bool { return len(s.gpus) > 0 }
	if wantsNone || beganWithout || !slices.ContainsFunc(servers.matching, hasGPUs) {
		return 0
	}
	return 1
}

func (d *demand) addArm(index int, arm *pb.Arm, plainGPUs int) {
	needs := armDemand{index: index}
	onOneHost := 0
	for _, role := range roles.Of(arm) {
		each := process{role: role, gpus: int(role.Gpus), class: d.classOf(role.Labels)}
		if len(arm.Roles) == 0 && role.Gpus == 0 {
			each.gpus = plainGPUs
			each.wholeNode = plainGPUs > 0
		}
		each.class.usesGPUs = each.class.usesGPUs || each.gpus > 0
		onOneHost += each.gpus * int(role.Replicas)
		for each.replica = range role.Replicas {
			for each.rank = range role.Nodes {
				each.index = len(needs.processes)
				needs.processes = append(needs.processes, each)
				needs.gpus += each.gpus
			}
		}
	}
	slices.SortStableFunc(needs.processes, hardestFirst)
	d.arms = append(d.arms, needs)
	d.gpus = max(d.gpus, needs.gpus)
	d.gpusOnOneHost = max(d.gpusOnOneHost, onOneHost)
}

// hardestFirst leaves the processes without GPUs to the last, when they can go beside others.
func hardestFirst(a, b process) int {
	return cmp.Or(
		cmp.Compare(min(b.gpus, 1), min(a.gpus, 1)),
		cmp.Compare(len(b.class.labels), len(a.class.labels)),
		cmp.Compare(b.gpus, a.gpus),
		cmp.Compare(b.role.Nodes, a.role.Nodes),
	)
}

// candidates holds every agent that could be in a gang. Any that may run a server may also be the client.
func (d *demand) candidates() []*slot { return cmp.Or(d.clients, d.servers).serving }

func (a armDemand) largestProcess() int {
	largest := 0
	for _, p := range a.processes {
		largest = max(largest, p.gpus)
	}
	return largest
}

func (d *demand) classOf(labels map[string]string) *class {
	for _, c := range d.classes {
		if maps.Equal(c.labels, labels) {
			return c
		}
	}
	added := &class{index: len(d.classes), labels: labels}
	d.classes = append(d.classes, added)
	return added
}

// chooseModels gives all classes the same model, unless their labels leave none in common.
func (d *demand) chooseModels() []modelChoice {
	mixed := []modelChoice{make(modelChoice, len(d.classes))}
	if d.gpus == 0 {
		return mixed
	}
	common := slices.Clone(d.servers.models)
	for _, c := range d.classes {
		if c.usesGPUs {
			own := d.modelsFor(c)
			common = slices.DeleteFunc(common, func(model string) bool { return !slices.Contains(own, model) })
			mixed = withEachModel(mixed, c, own)
		}
	}
	if len(common) == 0 {
		return mixed
	}
	var alike []modelChoice
	for _, model := range common {
		alike = append(alike, slices.Repeat(modelChoice{model}, len(d.classes)))
	}
	return alike
}

func (d *demand) modelsFor(c *class) []string {
	if c.hasLabels == nil {
		return d.servers.models
	}
	return modelsOf(slices.DeleteFunc(slices.Clone(d.servers.pooled), func(s *slot) bool { return !c.admits(s) }))
}

func withEachModel(choices []modelChoice, c *class, models []string) []modelChoice {
	var extended []modelChoice
	for _, choice := range choices {
		for _, model := range models {
			choice[c.index] = model
			extended = append(extended, slices.Clone(choice))
		}
	}
	return extended[:min(len(extended), maxModelChoices)]
}

// nameOf is the gpu_model of a gang with those models, and so of a study on it.
func (d *demand) nameOf(models modelChoice) string {
	var used []string
	for _, c := range d.classes {
		if c.usesGPUs {
			used = append(used, models[c.index])
		}
	}
	slices.Sort(used)
	return strings.Join(slices.Compact(used), modelSeparator)
}
