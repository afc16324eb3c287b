package why_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/yawl-dev/yawl/internal/why"
	"github.com/yawl-dev/yawl/test/program"
)

// BenchmarkDump runs the program on 10,000 pods in 1,000 Deployments on 100 nodes, as `kubectl get -o json` prints them.
// The last Deployment fits nowhere.
func BenchmarkDump(b *testing.B) {
	yawl, path := program.Path(b), filepath.Join(b.TempDir(), "dump.json")
	size := writeDump(b, path)
	var peak int64
	for b.Loop() {
		command := exec.Command(yawl, "why", "-f", path, "-o", "json")
		out, _ := command.Output() // it exits with 1
		var report why.Report
		if err := json.Unmarshal(out, &report); err != nil || len(report.Causes) != 1 || report.Causes[0].Rule != "node-not-selected" {
			b.Fatalf("%v: %.2000s", err, out)
		}
		peak = max(peak, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	if runtime.GOOS == "linux" { // others count in bytes
		b.ReportMetric(float64(peak)/1024, "peak-MiB")
	}
	b.ReportMetric(float64(size)/(1<<20), "input-MiB")
}

func writeDump(b *testing.B, path string) int64 {
	pattern, err := os.ReadFile("testdata/dump.json")
	if err != nil {
		b.Fatal(err)
	}
	var sample struct{ Node, Deployment, ReplicaSet, Service, Pod, Unplaced json.RawMessage }
	if err := json.Unmarshal(pattern, &sample); err != nil {
		b.Fatal(err)
	}
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out, separator := bufio.NewWriter(file), `{"apiVersion": "v1", "items": [`
	write := func(object json.RawMessage, app, pod int) {
		var indented bytes.Buffer
		_ = json.Indent(&indented, object, "        ", "    ") // it has been parsed
		fmt.Fprint(out, separator, strings.NewReplacer("APP", fmt.Sprint("app-", app), "POD", fmt.Sprint(pod), "NODE", fmt.Sprint("node-", pod%100)).Replace(indented.String()))
		separator = ",\n"
	}
	for node := range 100 {
		write(sample.Node, 0, node)
	}
	for app := range 1000 {
		write(sample.Deployment, app, 0)
		write(sample.ReplicaSet, app, 0)
		write(sample.Service, app, 0)
		for pod := range 10 {
			write(map[bool]json.RawMessage{true: sample.Pod, false: sample.Unplaced}[app < 999], app, app*10+pod)
		}
	}
	fmt.Fprint(out, `], "kind": "List"}`)
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	info, err := file.Stat()
	if err != nil {
		b.Fatal(err)
	}
	return info.Size()
}
