//go:build linux

package stream

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func (s *Server) serveLogs(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) {
	name := r.PathValue("container")
	status, exists := statusOf(pod, name)
	if !exists {
		http.Error(w, fmt.Sprintf("container %q not found in pod %q", name, pod.Name), http.StatusNotFound)
		return
	}
	query, err := parseLogQuery(r.URL.Query(), time.Now())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	container, ok := s.config.Backend.Container(pod.UID, name, query.previous)
	if !ok {
		http.Error(w, fmt.Sprintf(whyNoLog(status, query.previous), name, pod.Name), http.StatusBadRequest)
		return
	}
	var more func() bool
	if query.follow {
		changed, stop, err := s.changes.subscribe(container.Log)
		if err != nil {
			http.Error(w, "cannot follow the log: "+err.Error(), http.StatusInternalServerError)
			return
		}
		defer stop()
		complete := false
		more = func() bool {
			if complete || http.NewResponseController(w).Flush() != nil {
				return false
			}
			select {
			case <-changed:
			case <-container.Exited:
				complete = true
			case <-r.Context().Done():
				return false
			}
			return true
		}
	}
	w.Header().Set("Content-Type", "text/plain")
	if err := copyLog(w, container.Log, query, more); err != nil && r.Context().Err() == nil {
		s.config.Log.Warn("cannot read a container's log", "pod", pod.Namespace+"/"+pod.Name, "container", name, "error", err)
		panic(http.ErrAbortHandler) // so that the client does not take a part for the whole
	}
}

// statusOf finds a container of any kind. Its status may still be empty.
func statusOf(pod *corev1.Pod, name string) (status corev1.ContainerStatus, exists bool) {
	for _, status := range allStatuses(pod) {
		if status.Name == name {
			return status, true
		}
	}
	named := func(c corev1.Container) bool { return c.Name == name }
	return status, slices.ContainsFunc(pod.Spec.Containers, named) || slices.ContainsFunc(pod.Spec.InitContainers, named) ||
		slices.ContainsFunc(pod.Spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return c.Name == name })
}

func allStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
}

// whyNoLog returns a format for the names of the container and the pod.
func whyNoLog(status corev1.ContainerStatus, previous bool) string {
	const waiting = "container %q in pod %q is waiting to start: "
	switch state := status.State; {
	case previous:
		return "previous terminated container %q in pod %q not found"
	case state.Terminated != nil:
		return "container %q in pod %q is terminated"
	case state.Waiting == nil:
		return "container %q in pod %q is not available"
	case state.Waiting.Reason == "ErrImagePull":
		return waiting + "image can't be pulled"
	case state.Waiting.Reason == "ImagePullBackOff":
		return waiting + "trying and failing to pull image"
	default:
		return waiting + state.Waiting.Reason
	}
}

// A logQuery selects from a log. A negative tail or limit is none.
type logQuery struct {
	follow, previous, timestamps bool
	since                        time.Time
	tail, limit                  int64
}

func parseLogQuery(values url.Values, now time.Time) (query logQuery, err error) {
	flag := func(name string) bool {
		set, _ := strconv.ParseBool(values.Get(name))
		return set
	}
	number := func(name string, least int64) int64 {
		if !values.Has(name) {
			return -1
		}
		n, failure := strconv.ParseInt(values.Get(name), 10, 64)
		if failure != nil || n < least {
			err = errors.Join(err, fmt.Errorf("%s must be a whole number, at least %d", name, least))
		}
		return n
	}
	query = logQuery{
		follow: flag("follow"), previous: flag("previous"), timestamps: flag("timestamps"),
		tail: number("tailLines", 0), limit: number("limitBytes", 1),
	}
	if seconds := number("sinceSeconds", 1); seconds > 0 {
		query.since = time.Unix(now.Unix()-min(seconds, now.Unix()), int64(now.Nanosecond()))
	}
	if values.Has("sinceTime") && query.since.UnmarshalText([]byte(values.Get("sinceTime"))) != nil {
		err = errors.Join(err, errors.New("sinceTime must look like 2006-01-02T15:04:05Z"))
	}
	return query, err
}
