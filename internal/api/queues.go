package api

import (
	"runtime"
	_ "unsafe" // for linkname

	"k8s.io/client-go/util/workqueue"
)

// queueMetrics is what the libraries' work queues report to. It can be set only once, which they have done.
//
//go:linkname queueMetrics k8s.io/client-go/util/workqueue.globalMetricsProvider
var queueMetrics workqueue.MetricsProvider

// QuietQueues spares an idle machine half of its wake-ups. Each of the libraries' dozen queues has a goroutine
// that sets two gauges of unfinished work twice a second. Those are given up, and the other metrics stay.
// It is for a program that has no queues of its own to report on, before it makes a server.
func QuietQueues() { queueMetrics = withoutTicker{queueMetrics} }

type withoutTicker struct{ workqueue.MetricsProvider }

func (withoutTicker) NewUnfinishedWorkSecondsMetric(string) workqueue.SettableGaugeMetric {
	return lastTick{}
}

func (withoutTicker) NewLongestRunningProcessorSecondsMetric(string) workqueue.SettableGaugeMetric {
	return lastTick{}
}

// lastTick ends that goroutine, for which the library has no setting.
type lastTick struct{}

func (lastTick) Set(float64) { runtime.Goexit() }
