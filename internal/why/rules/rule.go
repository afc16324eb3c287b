// Package rules knows the ways in which objects get stuck.
//
// A Rule looks at one object, and says what is wrong with it or what it waits
// for. It does no I/O: all that it knows is in the Scene. Adding one is a value
// in the file of its family, and a line in Families.
package rules

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// A Rule is one way to be stuck.
type Rule struct {
	Name string
	// Doc says what the rule finds, for the manual.
	Doc string
	// AtApply says that what the rule is certain of is worth a warning when the object is written.
	AtApply bool
	check   check
}

// A Family is a section of the manual.
type Family struct {
	Title string
	Rules []*Rule
}

// Families has every rule. For one container, the first rule that finds something has the last word.
func Families() []Family {
	return []Family{
		{"Workloads", []*Rule{
			selectorAgainstTemplate, removedVersion, unknownKind, held, rolloutWillDeadlock, podsCannotBeApart, statefulSetBehindBadPod, daemonSetWithoutNodes,
			quotaExceeded, quotaNeedsAmounts, limitRangeViolated, podSecurity, podReferenceMissing, creationRefused,
			jobHelper, jobFailed, autoscalerTarget, autoscalerRequests, autoscalerMetrics,
		}},
		{"Placement", []*Rule{
			schedulingGated, schedulerMissing, rolloutDeadlock, taintNotTolerated, nodeNotSelected, hostPortTaken,
			limitRangeRequests, requestAboveCgroup, notEnoughRoom, podAffinity, podAntiAffinity, topologySpread,
			claimMissing, claimInUse, volumeElsewhere, unschedulable, nodeMissing,
		}},
		{"Starting a container", []*Rule{
			configMissing, configKeyMissing, memoryUnits, cpuAboveCgroup, mountFailed,
			imageNotOnNode, pullSecret, pullFailed, runAsNonRoot, outOfMemory, subPathKey, folderOverFile,
			hookFails, shellArguments, scriptCannotRun, commandNotFound, wrongPlatform, startFailed, specRefused,
		}},
		{"Staying up", []*Rule{
			portInUse, privilegedPort, foreignAddress, readOnlyPath, permissionDenied, rolloutBehindLock, forbidden, injectedEnvironment, unexpandedVariable,
			dnsPolicy, policyBlocksPod, peerNotCreated, unknownService, servicePortUnknown, callsLocalhost,
			probePortName, probeScheme, probePath, probeHost, boundToLoopback, probePort, probeCommand, probeFile, probeTimeout, probeKillsStart,
			hostPortTarget, initNeverEnds, fileMisplaced, variableUnset, exitsAtOnce, crashes, probeFails, readinessGate, evicted,
		}},
		{"Services", []*Rule{
			serviceSelector, serviceScaledToZero, serviceTargetPort, serviceSelectsStrangers, serviceWithoutEndpoints, policyBlocksService,
			loadBalancerPending, ingressBackend, ingressClass, nodeOutOfReach, readinessDeadlock,
		}},
		{"Storage", []*Rule{storageClassMissing, noMatchingVolume, provisionerSilent, claimBypassesScheduler, volumeLost, claimHeld}},
		{"Extensions and leftovers", []*Rule{
			backendMissing, backendPort, backendFails, webhookDeadlock, bindingMismatch, finalizerLeft, operatorAbsent, resourceNotReady,
		}},
		{"Nodes", []*Rule{nodeWithoutAddress, nodeNotReady, nodeUnderPressure, drainBlocked, budgetSelector, nodeCordoned}},
	}
}

// A Finding is what a rule found.
type Finding struct {
	Rule *Rule
	// Via leads on from the examined object, if another is at fault.
	Via      []snapshot.Ref
	Summary  string
	Evidence []string
	Fix      fix.Fix
	// Likely says that the finding is inferred.
	Likely bool
	// Shallow says that it stands only if nothing else is found here or deeper.
	Shallow bool
}

// A Result is all that the rules say of one object.
type Result struct {
	Findings []Finding
	WaitsFor []snapshot.Object
	// Stuck says how the object is stuck, for the case that no cause is found.
	Stuck string
}

// A pass is the examination of one object.
type pass struct {
	*Scene
	Result
	rule *Rule

	// For a pod: its containers that no rule has explained yet, and what keeps it off its best node.
	containers []*container
	unplaced   *unplaced
	// misprobed are the containers that have been explained by the aim of a probe.
	misprobed []*container
}

// A check has one of the two.
type check struct {
	object func(*pass, snapshot.Object)
	cycle  func(*pass, []snapshot.Object)
}

// on makes a check of objects of type T.
func on[T snapshot.Object](f func(*pass, T)) check {
	return check{object: func(p *pass, obj snapshot.Object) {
		if obj, ok := obj.(T); ok {
			f(p, obj)
		}
	}}
}

// onContainer makes a check of each container that no rule has explained yet.
func onContainer(f func(*pass, *container)) check {
	return check{object: func(p *pass, _ snapshot.Object) {
		p.containers = slices.DeleteFunc(p.containers, func(c *container) bool {
			found := len(p.Findings)
			f(p, c)
			return len(p.Findings) > found
		})
	}}
}

func (p *pass) report(f Finding) {
	f.Rule = p.rule
	f.Evidence = slices.DeleteFunc(f.Evidence, func(line string) bool { return line == "" })
	p.Findings = append(p.Findings, f)
}

// waitFor adds edges to objects, which may be nil.
func waitFor[T interface {
	comparable
	snapshot.Object
}](p *pass, objects ...T) {
	var absent T
	for _, obj := range objects {
		if obj != absent {
			p.WaitsFor = append(p.WaitsFor, obj)
		}
	}
}

// Examine applies every rule to one object.
func (s *Scene) Examine(obj snapshot.Object) Result {
	p := &pass{Scene: s}
	if pod, ok := obj.(*corev1.Pod); ok {
		p.containers, p.unplaced = s.containersOf(pod), s.place(pod)
	}
	p.follow(obj)
	for _, p.rule = range s.rules {
		if p.rule.check.object != nil {
			p.rule.check.object(p, obj)
		}
	}
	return p.Result
}

// Deadlock looks at objects of which each waits for the next, and the last for the first.
// It finds nothing if one of those waits can end by itself.
func (s *Scene) Deadlock(cycle []snapshot.Object) []Finding {
	p := &pass{Scene: s}
	for _, p.rule = range s.rules {
		if p.rule.check.cycle != nil && p.Findings == nil {
			p.rule.check.cycle(p, cycle)
		}
	}
	return p.Findings
}
