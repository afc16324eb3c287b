package cronjob

import (
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	wt "github.com/yawl-dev/yawl/internal/controller/workload/workloadtest"
)

func cronJob(schedule string, age time.Duration) *batchv1.CronJob {
	return &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: "report", CreationTimestamp: metav1.NewTime(wt.Now.Add(-age))},
		Spec:       batchv1.CronJobSpec{Schedule: schedule, TimeZone: new("UTC")},
	}
}

func reasons(next step) string {
	var all []string
	for _, e := range next.events {
		all = append(all, e.Reason)
	}
	return strings.Join(all, " ")
}

func TestWhichRunIsDue(t *testing.T) {
	const day, never = 24 * time.Hour, ""
	for name, c := range map[string]struct {
		schedule, zone string
		age            time.Duration
		deadline       *int64
		due, wake      string
		events         string
	}{
		"none yet":               {"30 * * * *", "UTC", 10 * time.Minute, nil, never, "03-02 12:30", ""},
		"this very second":       {"0 12 * * *", "UTC", time.Hour, nil, "2026-03-02T12:00:00Z", "03-03 12:00", ""},
		"in its own zone":        {"0 9 * * *", "Asia/Kolkata", day, nil, "2026-03-02T09:00:00+05:30", "03-03 03:30", ""},
		"the last of years":      {"* 9-16 * * 6", "UTC", 3000 * day, nil, "2026-02-28T16:59:00Z", "03-07 09:00", "TooManyMissedTimes"},
		"within its deadline":    {"59 * * * *", "UTC", 30 * day, new(int64(60)), "2026-03-02T11:59:00Z", "03-02 12:59", ""},
		"past its deadline":      {"58 * * * *", "UTC", time.Hour, new(int64(60)), never, "03-02 12:58", "MissSchedule"},
		"at an interval":         {"@every 45m", "UTC", 100 * time.Minute, nil, "2026-03-02T11:50:00Z", "03-02 12:35", ""},
		"a day that never is":    {"0 0 30 2 *", "UTC", 900 * day, nil, never, "01-01 00:00", "InvalidSchedule"},
		"in an unknown zone":     {"* * * * *", "Mars/Olympus", day, nil, never, "01-01 00:00", "UnparseableSchedule"},
		"the clock was set back": {"0 * * * *", "UTC", -90 * time.Minute, nil, never, "03-02 14:00", ""},
	} {
		t.Run(name, func(t *testing.T) {
			cj := cronJob(c.schedule, c.age)
			cj.Spec.TimeZone, cj.Spec.StartingDeadlineSeconds = &c.zone, c.deadline
			next, due := plan(cj, nil, wt.Now), never
			if next.create != nil {
				due = next.create.Annotations[batchv1.CronJobScheduledTimestampAnnotation]
			}
			if wake := next.wake.UTC().Format("01-02 15:04"); due != c.due || wake != c.wake || reasons(next) != c.events {
				t.Errorf("due %q, wakes at %s, events %q", due, wake, reasons(next))
			}
		})
	}
}

func storedJob(name string, ending batchv1.JobConditionType) *batchv1.Job {
	j := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	j.Status.Conditions = []batchv1.JobCondition{{Type: ending, Status: corev1.ConditionTrue}}
	return j
}

func TestConcurrency(t *testing.T) {
	for policy, want := range map[batchv1.ConcurrencyPolicy]struct {
		starts bool
		remove []string
	}{batchv1.AllowConcurrent: {true, nil}, batchv1.ForbidConcurrent: {false, nil}, batchv1.ReplaceConcurrent: {true, []string{"running"}}} {
		cj, jobs := cronJob("* * * * *", time.Minute), []*batchv1.Job{storedJob("running", ""), storedJob("by-hand", "")}
		cj.Spec.ConcurrencyPolicy, cj.Status.Active = policy, []corev1.ObjectReference{reference(jobs[0])}
		next := plan(cj, jobs, wt.Now)
		wt.WantNames(t, string(policy), next.remove, want.remove...)
		if (next.create != nil) != want.starts {
			t.Errorf("%s: creates %v", policy, next.create)
		}
	}
}

func TestARunThatTheStatusMissedIsNotRepeated(t *testing.T) {
	cj := cronJob("* * * * *", time.Minute)
	started := plan(cj, nil, wt.Now).create
	if next := plan(cj, []*batchv1.Job{started}, wt.Now); next.create != nil || len(next.status.Active) != 1 || !next.status.LastScheduleTime.Time.Equal(wt.Now) {
		t.Errorf("got %+v", next)
	}
}

func TestHistoryIsKeptByEnding(t *testing.T) {
	cj := cronJob("@yearly", 0)
	cj.Spec.SuccessfulJobsHistoryLimit, cj.Spec.FailedJobsHistoryLimit = new(int32(1)), new(int32(0))
	jobs := []*batchv1.Job{storedJob("1", batchv1.JobComplete), storedJob("2", batchv1.JobFailed), storedJob("3", batchv1.JobComplete), storedJob("4", "")}
	cj.Status.Active = []corev1.ObjectReference{reference(jobs[2]), reference(jobs[3]), {UID: "gone"}}
	slices.Reverse(jobs)
	next := plan(cj, jobs, wt.Now)
	wt.WantNames(t, "remove", next.remove, "1", "2")
	if len(next.status.Active) != 1 || reasons(next) != "SawCompletedJob MissingJob" {
		t.Errorf("active %v, events %s", next.status.Active, reasons(next))
	}
}
