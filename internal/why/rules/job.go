package rules

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
)

func jobCondition(job *batchv1.Job, name batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if c.Type == name && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

var (
	helperName = lazily(`proxy|sidecar|envoy|agent|exporter|shipper|fluent|helper|collector|logger`)
	wayOut     = lazily(`\bbreak\b|(?:&&|then) exit\b`)
	endless    = lazily(`while (true|:)|sleep (inf|\d{4})|tail -[fF]`)
)

// serves reports whether a container shows signs of never meaning to end.
func serves(c *corev1.Container) bool {
	return portsServed(c) != nil || helperName().MatchString(c.Name+" "+c.Image) || loops(c)
}

// loops reports whether a container's command has no way to end.
func loops(c *corev1.Container) bool {
	return endless().MatchString(settingsText(c)) && !wayOut().MatchString(settingsText(c))
}

var jobHelper = &Rule{
	Name: "job-helper-never-exits",
	Doc:  "A Job's work is done, but a helper container keeps its pod running.",
	check: on(func(p *pass, pod *corev1.Pod) {
		if pod.Status.Phase != corev1.PodRunning || pod.Spec.RestartPolicy == corev1.RestartPolicyAlways || terminating(pod) {
			return
		}
		var done, helpers []string
		idle, evident := overdue, false
		for _, status := range pod.Status.ContainerStatuses {
			if ended := status.State.Terminated; ended != nil && ended.ExitCode == 0 {
				done, idle = append(done, status.Name), min(idle, p.since(ended.FinishedAt))
			} else if c := containerNamed(&pod.Spec, status.Name); c != nil && status.State.Running != nil {
				helpers, evident = append(helpers, c.Name), evident || serves(c)
			} else {
				return
			}
		}
		if done == nil || helpers == nil || idle < 2*prompt {
			return
		}
		// A second worker may just need longer than the first.
		if sockets, _ := p.ownSockets(pod); sockets == nil && !evident && idle < overdue {
			return
		}
		advice := fix.Advise("Make %s a sidecar: move it to initContainers, with restartPolicy Always. That runs the work again.", list(helpers))
		p.report(Finding{
			Likely:  true,
			Summary: fmt.Sprintf("The work in container %s is done, but %s keeps running, and a pod is complete only when all its containers have ended.", list(done), list(helpers)),
			Fix: p.editSpec(pod, advice, func(spec *corev1.PodSpec) {
				spec.Containers = slices.DeleteFunc(spec.Containers, func(c corev1.Container) bool {
					if !slices.Contains(helpers, c.Name) {
						return false
					}
					c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
					spec.InitContainers = append(spec.InitContainers, c)
					return true
				})
			}),
		})
	}),
}

var jobFailed = &Rule{
	Name: "job-failed",
	Doc:  "A Job ran into its deadline or its limit of retries, and its pods tell no more.",
	check: on(func(p *pass, job *batchv1.Job) {
		failed := jobCondition(job, batchv1.JobFailed)
		if failed == nil {
			return
		}
		f := Finding{
			Shallow: true, Summary: fmt.Sprintf("It failed with %s.", failed.Reason), Evidence: []string{failed.Message},
			Fix: fix.Advise("Run it again with restartPolicy Never, which keeps the failed pods and their logs."),
		}
		if deadline := job.Spec.ActiveDeadlineSeconds; deadline != nil && failed.Reason == batchv1.JobReasonDeadlineExceeded {
			p.WaitsFor = nil // its pods were killed
			f.Summary = fmt.Sprintf("It was stopped after its activeDeadlineSeconds of %d, before it had finished.", *deadline)
			f.Fix = fix.Advise("Raise or remove activeDeadlineSeconds, and create the Job again.")
		}
		p.report(f)
	}),
}
