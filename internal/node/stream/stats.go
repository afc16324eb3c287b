//go:build linux

package stream

import (
	"bufio"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"k8s.io/utils/ptr"
)

// serveSummary has the CPU and memory of a kubelet's summary.
func (s *Server) serveSummary(w http.ResponseWriter, r *http.Request) {
	node := s.readRates(r.Context())
	summary := stats.Summary{
		Node: stats.NodeStats{NodeName: s.config.Node, StartTime: metav1.NewTime(s.started), CPU: node.cpuStats(), Memory: node.memoryStats()},
		Pods: []stats.PodStats{},
	}
	summary.Node.Memory.AvailableBytes = new(uint64(max(0, s.config.Cgroups.Capacity().Memory-node.WorkingSet)))
	for _, p := range node.pods {
		pod := stats.PodStats{
			PodRef:    stats.PodReference{Namespace: p.pod.Namespace, Name: p.pod.Name, UID: string(p.pod.UID)},
			StartTime: ptr.Deref(p.pod.Status.StartTime, metav1.Time{}),
			CPU:       p.cpuStats(),
			Memory:    p.memoryStats(),
		}
		for _, c := range p.containers {
			pod.Containers = append(pod.Containers, stats.ContainerStats{Name: c.name, StartTime: metav1.NewTime(c.started), CPU: c.cpuStats(), Memory: c.memoryStats()})
		}
		summary.Pods = append(summary.Pods, pod)
	}
	writeJSON(w, summary)
}

func (r reading) cpuStats() *stats.CPUStats {
	cpu := &stats.CPUStats{Time: metav1.NewTime(r.at), UsageCoreNanoSeconds: new(uint64(r.CPU))}
	if r.window > 0 {
		cpu.UsageNanoCores = new(uint64(r.nanoCores))
	}
	return cpu
}

func (r reading) memoryStats() *stats.MemoryStats {
	return &stats.MemoryStats{
		Time:            metav1.NewTime(r.at),
		UsageBytes:      new(uint64(r.Memory)),
		WorkingSetBytes: new(uint64(r.WorkingSet)),
		RSSBytes:        new(uint64(r.RSS)),
		PageFaults:      new(uint64(r.PageFaults)),
		MajorPageFaults: new(uint64(r.MajorPageFaults)),
	}
}

// serveResourceMetrics has the series that metrics-server reads, in Prometheus's text format.
func (s *Server) serveResourceMetrics(w http.ResponseWriter, _ *http.Request) {
	type series struct {
		labels string
		reading
	}
	node, _ := s.read()
	var pods, containers []series
	var starts []float64
	for _, p := range node.pods {
		labels := fmt.Sprintf("namespace=%q,pod=%q", p.pod.Namespace, p.pod.Name)
		pods = append(pods, series{"{" + labels + "}", p.reading})
		for _, c := range p.containers {
			containers = append(containers, series{fmt.Sprintf("{container=%q,%s}", c.name, labels), c.reading})
			starts = append(starts, float64(c.started.UnixMilli())/1000)
		}
	}

	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	out := bufio.NewWriter(w)
	defer out.Flush()
	family := func(name, kind string, all []series, value func(i int) float64) {
		fmt.Fprintf(out, "# TYPE %s %s\n", name, kind)
		for i, one := range all {
			fmt.Fprintf(out, "%s%s %g %d\n", name, one.labels, value(i), one.at.UnixMilli())
		}
	}
	usage := func(scope string, all []series) {
		family(scope+"_cpu_usage_seconds_total", "counter", all, func(i int) float64 { return all[i].CPU.Seconds() })
		family(scope+"_memory_working_set_bytes", "gauge", all, func(i int) float64 { return float64(all[i].WorkingSet) })
	}
	usage("node", []series{{"", node.reading}})
	usage("pod", pods)
	usage("container", containers)
	family("container_start_time_seconds", "gauge", containers, func(i int) float64 { return starts[i] })
}
