//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
)

const podsPerNode = 10

func compareScales() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "nodes\tpods\tstart, s\tall Ready, s\tReady a second\tMiB at start\tMiB with pods")
	for _, nodes := range []int{100, 1000} {
		r, err := isolated(job{Side: "yawl", Nodes: nodes})
		if err != nil {
			return err
		}
		pods := nodes * podsPerNode
		fmt.Fprintf(table, "%d\t%d\t%.2f\t%.1f\t%.0f\t%.0f\t%.0f\n",
			nodes, pods, r.StartMS/1000, r.ReplicasMS/1000, float64(pods)/r.ReplicasMS*1000, r.IdleMiB, r.LoadedMiB)
	}
	return table.Flush()
}

// measureScale times one Deployment from its creation until all its pods are created, scheduled and Ready.
func measureScale(ctx context.Context, c *cluster, j job) (r result, err error) {
	r.StartMS, r.IdleMiB = milliseconds(c.took), ownUsage().mib
	r.ReplicasMS, err = c.deploy(ctx, "many", int32(j.Nodes*podsPerNode))
	r.LoadedMiB = ownUsage().mib
	return r, err
}
