package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxVariants is how many of a setting's values on unlike hosts are shown.
const maxVariants = 3

// settingsBlock holds the launches of two processes in one block. They share their hosts, so what differs between
// hosts does not differ here, and what differs from launch to launch shows within one arm.
type settingsBlock struct{ baseline, candidate []*launchSettings }

type settingsBlocks []settingsBlock

func blocksOf(baseline, candidate []*launchSettings) (blocks settingsBlocks) {
	byAttempt := map[*pb.Attempt][]*launchSettings{}
	for _, l := range baseline {
		byAttempt[l.attempt] = append(byAttempt[l.attempt], l)
	}
	for i, l := range candidate {
		if len(byAttempt[l.attempt]) == 0 {
			continue
		}
		if i == 0 || candidate[i-1].attempt != l.attempt {
			blocks = append(blocks, settingsBlock{baseline: byAttempt[l.attempt]})
		}
		last := &blocks[len(blocks)-1]
		last.candidate = append(last.candidate, l)
	}
	return blocks
}

var addressName = regexp.MustCompile(`(?i)(^|[-_.])(ports?|host|pid|ipc_path)$`)

// isAddress holds for the settings that only say where a server listens, which two arms with urls must differ in.
// A switch such as --no-host is about the host's memory.
func isAddress(name, value string) bool {
	isSwitch := slices.Contains([]string{document.Switch, "0", "1"}, value) || switchValue.MatchString(value)
	isOfHostMemory := isSwitch && strings.HasSuffix(strings.ToLower(name), "host")
	return addressName.MatchString(name) && !isOfHostMemory
}

// keys lists the settings that may have changed. A change is in every block, so the first has them all.
func (blocks settingsBlocks) keys() map[settingKey]bool {
	keys := map[settingKey]bool{}
	for _, b := range blocks[:min(1, len(blocks))] {
		for _, l := range slices.Concat(b.baseline, b.candidate) {
			for key := range l.settings {
				keys[key] = true
			}
		}
	}
	return keys
}

// compare holds a setting to have changed if it has in every block that shows it, and one of those has two launches of
// each arm: with fewer, a random seed would look like a change.
func (blocks settingsBlocks) compare(key settingKey) (baseline, value string, changed bool) {
	var before, after []string
	for _, b := range blocks {
		as, bs := settingIn(b.baseline, key), settingIn(b.candidate, key)
		if len(as) == 0 || len(bs) == 0 {
			continue
		}
		from, to, differs := compareSetting(as, bs)
		if !differs || b.lacksByEngine(key, from, to) {
			return "", "", false
		}
		before = append(before, from)
		after = append(after, to)
		changed = changed || len(as) > 1 && len(bs) > 1
	}
	baseline, value = variants(before), variants(after)
	return baseline, value, changed && !isAddress(key.name, cmp.Or(value, baseline))
}

// lacksByEngine holds where one arm lacks a setting only because it runs another engine.
func (b settingsBlock) lacksByEngine(key settingKey, from, to string) bool {
	return key.kind != envKind && (from == document.Unset || to == document.Unset) &&
		b.baseline[0].settings[engineKey].GetValue() != b.candidate[0].settings[engineKey].GetValue()
}

// settingIn leaves out the launches in which no setting of the kind was seen: unseen is not unset.
func settingIn(launches []*launchSettings, key settingKey) (seen []seenSetting) {
	for _, l := range launches {
		setting := l.settings[key]
		mayBeHidden := l.unseen == pb.Unseen_UNSEEN_RETITLED || l.unseen == pb.Unseen_UNSEEN_UNREADABLE
		if setting.Setting != nil || l.kinds[key.kind] && !mayBeHidden {
			seen = append(seen, setting)
		}
	}
	return seen
}

func compareSetting(as, bs []seenSetting) (from, to string, differs bool) {
	a, b := as[0], bs[0]
	if isUnset(as) != isUnset(bs) && !isUnsetInSome(as) && !isUnsetInSome(bs) {
		return shownAcross(as), shownAcross(bs), true
	}
	if !isSteady(as) || !isSteady(bs) || a.equals(b) {
		return "", "", false
	}
	if a.shown() == b.shown() && a.GetChecksum() != 0 {
		return a.withChecksum(), b.withChecksum(), true
	}
	return a.shown(), b.shown(), true
}

func (s seenSetting) isUnset() bool { return s.Setting == nil }

func isUnset(all []seenSetting) bool {
	return !slices.ContainsFunc(all, func(s seenSetting) bool { return !s.isUnset() })
}

func isUnsetInSome(all []seenSetting) bool {
	return !isUnset(all) && slices.ContainsFunc(all, seenSetting.isUnset)
}

func isSteady(all []seenSetting) bool {
	return !slices.ContainsFunc(all, func(s seenSetting) bool { return !s.equals(all[0]) })
}

func shownAcross(all []seenSetting) string {
	if slices.ContainsFunc(all, func(s seenSetting) bool { return s.shown() != all[0].shown() }) {
		return document.Varies
	}
	return all[0].shown()
}

// equals goes by contents where those are known, so that a copy of a file is no change and an edit is one.
func (s seenSetting) equals(other seenSetting) bool {
	switch {
	case s.isUnset() || other.isUnset():
		return s.isUnset() == other.isUnset()
	case s.Checksum != 0:
		return s.Checksum == other.Checksum
	case s.Seal != 0 && other.Seal != 0 && s.sealKey == other.sealKey:
		return s.Seal == other.Seal
	}
	return s.Value == other.Value
}

func (s seenSetting) shown() string {
	switch {
	case s.isUnset():
		return document.Unset
	case s.Checksum != 0 && strings.Trim(s.Value, ", ") == "":
		return fmt.Sprintf("checksum %08x", s.Checksum)
	}
	return cmp.Or(s.Value, document.Empty)
}

func (s seenSetting) withChecksum() string {
	return fmt.Sprintf("%s (checksum %08x)", s.Value, s.Checksum)
}

// variants joins the values that a setting has on unlike hosts.
func variants(values []string) string {
	slices.Sort(values)
	values = slices.Compact(values)
	if len(values) > maxVariants {
		return document.Varies
	}
	if len(values) > 1 && values[0] == document.Unset {
		values[0] = "unset"
	}
	return strings.Join(values, " or ")
}
