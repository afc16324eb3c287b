package core

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
)

func newPod(t *testing.T) kindtest.Object {
	t.Helper()
	return kindtest.Of(t, Pod, `spec: {containers: [{name: app, image: app}]}`)
}

func TestPodCreate(t *testing.T) {
	pod := newPod(t)
	pod.Create(`status.phase = Running`).Has(`status = {phase: Pending, qosClass: BestEffort}; metadata.generation = 1`)
	pod.Create(`spec.containers[0].resources.limits = {cpu: 1, memory: 1Gi}`).Has(`status.qosClass = Guaranteed`)
	pod.Create(`spec.schedulingGates = [{name: a}]`).Has(`status.conditions[0].reason = SchedulingGated`)
	pod.Create(`metadata.name = a.b`).Warns("a DNS label is recommended")
}

func TestPodUpdate(t *testing.T) {
	pod := newPod(t).Create(`spec.activeDeadlineSeconds = 60; spec.tolerations = [{key: a, effect: NoExecute, tolerationSeconds: 5}]`)
	pod.Update(`metadata.labels.a = b; status.phase = Failed`).Has(`metadata.generation = 1; status.phase = Pending`)
	pod.Update(`spec.containers[0].image = other`).Has(`metadata.generation = 2`)
	pod.Update(`spec.activeDeadlineSeconds = 30; spec.tolerations[0].tolerationSeconds = 1; spec.tolerations[1].key = b`)
	pod.Update(`spec.activeDeadlineSeconds = 90`, "spec.activeDeadlineSeconds: Invalid")
	pod.Update(`spec.tolerations = null`, "spec.tolerations: Forbidden")
	pod.Update(`spec.containers[1] = {name: b, image: b}`, "spec.containers: Forbidden")
	pod.Update(`spec.schedulingGates = [{name: a}]`, "spec.schedulingGates[0].name: Forbidden")
	for _, edit := range []string{`spec.nodeName = a`, `spec.nodeSelector.a = b`, `spec.containers[0].args = [a]`, `spec.containers[0].resources.requests.cpu = 1`} {
		pod.Update(edit, "spec: Forbidden")
	}
}

func TestAGatedPodMayOnlyNarrowItsNodes(t *testing.T) {
	const terms = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
	pod := newPod(t).Create(`spec.schedulingGates = [{name: a}]; spec.nodeSelector.a = b`)
	pod.Update(`spec.nodeSelector.c = d; spec.schedulingGates = null`)
	pod.Update(`spec.nodeSelector.a = c`, "spec.nodeSelector: Invalid")
	pod.Update(`spec.affinity.podAffinity = {}`, "spec: Forbidden")
	narrowed := pod.Update(terms + ` = [{matchExpressions: [{key: a, operator: Exists}]}]`)
	narrowed.Update(terms + `[0].matchExpressions[1] = {key: b, operator: Exists}`)
	narrowed.Update(terms+`[0].matchExpressions[0].key = b`, terms+"[0]: Invalid")
	narrowed.Update(terms+`[1] = {}`, terms+": Invalid")
}

func TestPodStatus(t *testing.T) {
	pod := newPod(t).Create(`spec.nodeName = a; spec.restartPolicy = OnFailure`)
	pod.Status(`status = {podIP: 10.0.0.1}; spec.nodeName = b`).Has(`status = {podIP: 10.0.0.1, podIPs: [{ip: 10.0.0.1}], qosClass: BestEffort}; spec.nodeName = a`)
	pod.Status(`status.podIPs = [{ip: 10.0.0.1}, {ip: 10.0.0.2}]`, "status.podIPs: Invalid")
	pod.Status(`status.hostIPs = [{ip: 10.0.0.1}]`, "status.hostIPs[0].ip: Invalid")
	pod.Status(`status.qosClass = Burstable; status.nominatedNodeName = b`, "status.qosClass: Invalid", "status.nominatedNodeName: Forbidden")
	pod.Status(`status.observedGeneration = 1`).Status(`status.observedGeneration = null`).Has(`status.observedGeneration = 1`)

	const ended, again = `status.containerStatuses = [{name: app, state: {terminated: {exitCode: %d}}}]`, `status.containerStatuses[0].state = {running: {}}`
	pod.Status(fmt.Sprintf(ended, 1)).Status(again)
	pod.Status(fmt.Sprintf(ended, 0)).Status(again, "status.containerStatuses[0].state: Forbidden")
	ruled := pod.Create(`spec.containers[0].restartPolicy = Never; spec.containers[0].restartPolicyRules = [{action: Restart, exitCodes: {operator: In, values: [42]}}]`)
	ruled.Status(fmt.Sprintf(ended, 42)).Status(again)
	ruled.Status(fmt.Sprintf(ended, 1)).Status(again, "status.containerStatuses[0].state: Forbidden")
}

func TestEphemeralContainers(t *testing.T) {
	const part, e = "ephemeralcontainers", "spec.ephemeralContainers[0]"
	pod := newPod(t)
	pod.Update(e+` = {name: debug, image: debug}`, "spec: Forbidden")
	pod.Part(part, e+` = {name: app, image: debug, targetContainerName: other, ports: [{containerPort: 1}]}`,
		e+".name: Duplicate", e+".targetContainerName: NotFound", e+".ports: Forbidden")
	debugged := pod.Part(part, e+` = {name: debug, image: debug}; spec.hostPID = true; metadata.labels.a = b`).
		Has(e + `.name = debug; spec.hostPID = null; metadata.labels = null; metadata.generation = 2`)
	debugged.Part(part, e+`.image = other`, "spec.ephemeralContainers: Forbidden")
	debugged.Part(part, e+` = null`, "spec.ephemeralContainers: Forbidden")
}

func TestResize(t *testing.T) {
	const r = "spec.containers[0].resources"
	pod := newPod(t).Create(r + ` = {requests: {cpu: 1}, limits: {cpu: 2}}`)
	pod.Part("resize", r+`.limits.cpu = 3; spec.containers[0].image = other`).Has(r + `.limits.cpu = "3"; spec.containers[0].image = app; metadata.generation = 2`)
	pod.Part("resize", r+`.limits = null`, r+".limits: Forbidden")
	pod.Part("resize", r+`.requests.cpu = 3`, r+".requests: Invalid")
	pod.Part("resize", r+`.limits.ephemeral-storage = 1Gi`, "spec: Forbidden")
	pod.Part("resize", r+` = {limits: {cpu: 2, memory: 1Gi}}`, "spec: Invalid")
	pod.Part("resize", `spec.containers[0].name = other`, "spec.containers[0].name: Forbidden")
}

func TestPodGracePeriod(t *testing.T) {
	unbound := newPod(t)
	bound := unbound.Create(`spec.nodeName = a`)
	for name, c := range map[string]struct {
		pod       kindtest.Object
		requested *int64
		want      int64
	}{
		"from the spec": {bound, nil, 30},
		"as requested":  {bound, new(int64(5)), 5},
		"negative":      {bound, new(int64(-5)), 1},
		"unbound":       {unbound, new(int64(5)), 0},
		"finished":      {bound.Status(`status.phase = Failed`), nil, 0},
	} {
		if got := Pod.GracePeriod(c.pod.Stored().(*corev1.Pod), c.requested); got != c.want {
			t.Errorf("%s: %d seconds, want %d", name, got, c.want)
		}
	}
}

func TestPodColumns(t *testing.T) {
	const (
		done    = `{name: setup, restartCount: 1, state: {terminated: {exitCode: 0}}}`
		sidecar = `{name: proxy, restartCount: 2, started: true, ready: true, state: {running: {}}}`
		started = `status.initContainerStatuses = [` + done + `, ` + sidecar + `]; status.phase = Running; status.containerStatuses = `
		running = `{name: b, ready: true, state: {running: {}}}`
	)
	pod := kindtest.Of(t, Pod, `spec: {containers: [{name: a, image: a}, {name: b, image: b}],
		initContainers: [{name: setup, image: a}, {name: proxy, image: a, restartPolicy: Always}]}`)
	for status, want := range map[string]string{
		`status.reason = Evicted`: "0/3 | Evicted | 0",
		`status.initContainerStatuses = [` + done + `, {name: proxy, state: {waiting: {reason: PodInitializing}}}]`: "0/3 | Init:1/2 | 1",
		`status.initContainerStatuses = [{name: setup, state: {terminated: {exitCode: 3}}}]`:                        "0/3 | Init:ExitCode:3 | 0",
		started + `[{name: a, state: {running: {}}}, ` + running + `]`:                                              "2/3 | Running | 2",
		started + `[{name: a, restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}}, ` + running + `]`:     "2/3 | CrashLoopBackOff | 6",
		started + `[{name: a, state: {terminated: {reason: Completed}}}, ` + running + `]`:                          "2/3 | NotReady | 2",
		`metadata.deletionTimestamp = "2030-01-01T00:00:00Z"`:                                                       "0/3 | Terminating | 0",
	} {
		pod.Status(status).Row(want + " | <none> | <none> | <none> | <none>")
	}
	pod.Create(`spec.nodeName = a; spec.readinessGates = [{conditionType: a}, {conditionType: b}]`).
		Status(`status.podIP = 10.0.0.1; status.conditions = [{type: a, status: "True"}]`).Row("0/3 | Pending | 0 | 10.0.0.1 | a | <none> | 1/2")
}

func TestReplicationController(t *testing.T) {
	rc := kindtest.Of(t, ReplicationController, `spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: img}]}}}`)
	rc.Has(`spec.replicas = 1; spec.selector = {a: b}; metadata.labels = {a: b}`).Row("1 | 0 | 0 | app | img | a=b")
	rc.Create(`spec.template = null`, "spec.selector: Required", "spec.template: Required")
	rc.Update(`spec.selector.a = c`, "spec.template.metadata.labels: Invalid")
	rc.Status(`status.readyReplicas = 1`, "status.readyReplicas: Invalid")
}
