package batch

import (
	"strings"
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
)

const template = `{spec: {restartPolicy: Never, containers: [{name: app, image: img}]}}`

func newJob(t *testing.T) kindtest.Object {
	t.Helper()
	return kindtest.Of(t, Job, `{metadata: {uid: u}, spec: {template: `+template+`}}`)
}

func TestJob(t *testing.T) {
	job := newJob(t).Row("Running | 0/1 |  | app | img | batch.kubernetes.io/controller-uid=u")
	job.Has(`spec.completions = 1; spec.parallelism = 1; spec.backoffLimit = 6; spec.podReplacementPolicy = TerminatingOrFailed`)
	job.Create(`spec.parallelism = 3`).Has(`spec.completions = null`).Row("Running | 0/1 of 3 |  | app | img | batch.kubernetes.io/controller-uid=u")
	job.Create(`spec.template.spec.restartPolicy = null`, "spec.template.spec.restartPolicy: Required")
	job.Create(`spec.maxFailedIndexes = 1`, "spec.maxFailedIndexes: Invalid", "spec.backoffLimitPerIndex: Required")
	job.Create(`spec.managedBy = me`, "spec.managedBy: Invalid")
	job.Update(`spec.parallelism = 2; spec.suspend = true; spec.ttlSecondsAfterFinished = 0`)
	job.Update(`spec.completions = 2; spec.template.spec.nodeSelector.a = b`, "spec.completions: Invalid", "spec.template: Invalid")

	suspended := job.Create(`spec.suspend = true`)
	suspended.Update(`spec.template.spec.nodeSelector.a = b; spec.template.spec.containers[0].resources.requests.cpu = 1; spec.suspend = false`)
	suspended.Update(`spec.template.spec.containers[0].image = other`, "spec.template: Invalid")
	suspended.Status(`status.active = 1`).Update(`spec.template.spec.nodeSelector.a = b`, "spec.template: Invalid")
}

func TestJobSelector(t *testing.T) {
	const labels = "spec.template.metadata.labels"
	job := newJob(t)
	job.Has(labels + ` = {job-name: example, controller-uid: u, batch.kubernetes.io/job-name: example, batch.kubernetes.io/controller-uid: u}`)
	job.Create(labels + `.a = b`).Has(`metadata.labels.a = b; metadata.labels.job-name = example`)
	job.Create(labels + `.a = b; metadata.labels.a = b`).Has(`metadata.labels = {a: b}`)
	job.Create(labels+`.controller-uid = copied`, labels+"[controller-uid]: Invalid")
	job.Create(labels+`.a = b; spec.selector.matchLabels.a = b`, "spec.selector: Invalid").Create(`spec.manualSelector = true`).Has(labels + ` = {a: b}`)
}

func TestIndexedJob(t *testing.T) {
	const rule = "spec.successPolicy.rules[0]"
	job := newJob(t).Create(`spec.completionMode = Indexed; spec.completions = 10`)
	job.Create(`spec.backoffLimitPerIndex = 1`).Has(`spec.backoffLimit = 2147483647`).Create(`spec.completions = 100001`, "spec.maxFailedIndexes: Required")
	job.Create(`metadata.name = `+strings.Repeat("a", 62), "metadata.name: Invalid")
	job.Create(`spec.completions = null; spec.parallelism = 1; `+rule+`.succeededCount = 0`, "spec.completions: Required")
	job.Create(`spec.completionMode = indexed; `+rule+`.succeededCount = 1`, "spec.completionMode: NotSupported", "spec.successPolicy: Invalid")
	job.Update(`spec.completions = 5`, "spec.completions: Invalid")
	job.Update(`spec.completions = 5; spec.parallelism = 5`)
	job.Create(rule+` = {succeededIndexes: "0,2-4", succeededCount: 4}`).Create(rule+`.succeededCount = 5`, rule+".succeededCount: Invalid")
	for _, indexes := range []string{"10", "3,1", "1-1", "1-3,3", "1,", "a", "-1", "1-2-3"} {
		job.Create(rule+`.succeededIndexes = "`+indexes+`"`, rule+".succeededIndexes: Invalid")
	}
	job.Create(`spec.backoffLimitPerIndex = 1`).Status(`status = {completedIndexes: "0-2,6", failedIndexes: "3-5"}`).
		Status(`status.failedIndexes = "3-6"`, "status.failedIndexes: Invalid")
}

func TestPodFailurePolicy(t *testing.T) {
	const rule = "spec.podFailurePolicy.rules[0]"
	job := newJob(t).Create(rule + ` = {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}`)
	job.Has(rule + `.onPodConditions[0].status = "True"; spec.podReplacementPolicy = Failed`)
	job.Create(`spec.template.spec.restartPolicy = OnFailure; spec.podReplacementPolicy = TerminatingOrFailed`,
		"spec.template.spec.restartPolicy: Invalid", "spec.podReplacementPolicy: NotSupported")
	job.Create(rule+` = {action: FailIndex}`, rule+": Invalid", rule+".action: Invalid")
	job.Create(rule+` = {action: Count, onExitCodes: {containerName: other, operator: In, values: [1, 1, 0]}}`, rule+".onExitCodes.containerName: Invalid",
		rule+".onExitCodes.values: Invalid", rule+".onExitCodes.values[1]: Duplicate", rule+".onExitCodes.values[2]: Invalid")
}

func TestJobStatus(t *testing.T) {
	const complete = `status.conditions = [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]`
	running := newJob(t).Status(`status = {startTime: "2030-01-01T00:00:00Z", active: 1, failed: 1}`)
	running.Status(`status = {ready: 1}`, "status.ready: Invalid", "status.failed: Invalid", "status.startTime: Required")
	running.Status(`status.completedIndexes = "0"`, "status.completedIndexes: Invalid")
	running.Status(`status.uncountedTerminatedPods = {succeeded: [a], failed: [a]}`, "status.uncountedTerminatedPods.failed[0]: Duplicate")
	running.Status(complete, "status.active: Invalid", "status.completionTime: Required")
	running.Status(`status.active = 0; status.conditions = [{type: Failed, status: "True"}]`, "status.conditions: Invalid")

	done := running.Status(complete + `; status.active = 0; status.succeeded = 1; status.completionTime = "2030-01-01T00:05:00Z"`)
	done.Row("Complete | 1/1 | 5m | app | img | batch.kubernetes.io/controller-uid=u")
	done.Status(`status.conditions[1] = null; status.completionTime = null`, "status.conditions: Invalid")
	done.Status(`status.completionTime = "2030-01-01T00:06:00Z"`, "status.completionTime: Invalid")
}

func TestCronJob(t *testing.T) {
	cronJob := kindtest.Of(t, CronJob, `spec: {schedule: "@hourly", jobTemplate: {spec: {template: `+template+`}}}`)
	cronJob.Has(`spec.concurrencyPolicy = Allow; spec.successfulJobsHistoryLimit = 3; spec.jobTemplate.spec.backoffLimit = null`)
	cronJob.Create(`spec.timeZone = Asia/Tokyo`).Row("@hourly | Asia/Tokyo | False | 0 | <none> | app | img | <none>")
	cronJob.Create(`metadata.name = `+strings.Repeat("a", 53), "metadata.name: Invalid")
	cronJob.Create(`spec.jobTemplate.spec.selector = {}`, "spec.jobTemplate.spec.selector: Invalid")
	for _, schedule := range []string{"* * * *", "61 * * * *", "TZ=UTC", "CRON_TZ=UTC * * * * *"} {
		cronJob.Create(`spec.schedule = "`+schedule+`"`, "spec.schedule: Invalid")
	}
	for _, zone := range []string{"", "Local", "Mars/Olympus", "Asia//Tokyo"} {
		cronJob.Create(`spec.timeZone = "`+zone+`"`, "spec.timeZone: Invalid")
	}
}
