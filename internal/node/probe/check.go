package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

const (
	// maxOutput is how much of a body or of a command's output goes into a message.
	maxOutput = 10 << 10
	// userAgent starts as a kubelet's does, since servers filter their logs by it.
	userAgent = "kube-probe/1.37"
	// runtimePatience is how long the container runtime may take to start a command.
	runtimePatience = 2 * time.Minute
)

// A Target is a running container.
type Target struct {
	IP    string
	Ports []corev1.ContainerPort
	// Exec runs a command in the container, and kills it when ctx ends. It calls started once the command runs.
	Exec func(ctx context.Context, argv []string, started func()) (output []byte, exitCode int, err error)
}

type outcome int

const (
	passed outcome = iota
	warned         // counts as passed
	failed
	errored // the probe could not be made, which says nothing about the container
)

type result struct {
	outcome outcome
	message string
}

func check(ctx context.Context, probe *corev1.Probe, target Target) result {
	timeout := seconds(probe.TimeoutSeconds, 1)
	switch {
	case probe.HTTPGet != nil:
		return checkHTTP(ctx, probe.HTTPGet, target, timeout)
	case probe.TCPSocket != nil:
		return checkTCP(ctx, probe.TCPSocket, target, timeout)
	case probe.GRPC != nil:
		return checkGRPC(ctx, probe.GRPC, target, timeout)
	case probe.Exec != nil:
		return checkExec(ctx, probe.Exec, target, timeout)
	}
	return result{errored, "the probe has no handler"}
}

func checkExec(ctx context.Context, action *corev1.ExecAction, target Target, timeout time.Duration) result {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The timeout is for the command alone, or a busy node would have healthy containers killed.
	timer := time.AfterFunc(runtimePatience, func() { cancel(context.DeadlineExceeded) })
	defer timer.Stop()
	switch output, exitCode, err := target.Exec(ctx, action.Command, func() { timer.Reset(timeout) }); {
	case err == nil && exitCode == 0:
		return result{}
	case errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		return result{failed, fmt.Sprintf("command timed out: %q timed out after %v", strings.Join(action.Command, " "), timeout)}
	case err != nil:
		return result{errored, err.Error()}
	default:
		return result{failed, text(output)}
	}
}

func checkTCP(ctx context.Context, action *corev1.TCPSocketAction, target Target, timeout time.Duration) result {
	address, err := target.address(action.Host, action.Port)
	if err != nil {
		return result{errored, err.Error()}
	}
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return result{failed, err.Error()}
	}
	conn.Close()
	return result{}
}

func checkGRPC(ctx context.Context, action *corev1.GRPCAction, target Target, timeout time.Duration) result {
	address, err := target.address("", intstr.FromInt32(action.Port))
	if err != nil {
		return result{errored, err.Error()}
	}
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithUserAgent(userAgent))
	if err != nil {
		return result{errored, err.Error()}
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := health.NewHealthClient(conn).Check(ctx, &health.HealthCheckRequest{Service: ptr.Deref(action.Service, "")}, grpc.WaitForReady(true))
	switch code := status.Code(err); {
	case code == codes.Unimplemented:
		return result{failed, "error: this server does not implement the grpc health protocol (grpc.health.v1.Health): " + status.Convert(err).Message()}
	case code == codes.DeadlineExceeded && conn.GetState() != connectivity.Ready:
		return result{failed, fmt.Sprintf("timeout: failed to connect service %q within %v: %v", address, timeout, context.DeadlineExceeded)}
	case code == codes.DeadlineExceeded:
		return result{failed, fmt.Sprintf("timeout: health rpc did not complete within %v", timeout)}
	case err != nil:
		return result{failed, fmt.Sprintf("error: health rpc probe failed: %v", err)}
	case reply.GetStatus() != health.HealthCheckResponse_SERVING:
		return result{failed, fmt.Sprintf("service unhealthy (responded with %q)", reply.GetStatus())}
	}
	return result{}
}

func (t Target) address(host string, port intstr.IntOrString) (string, error) {
	number := port.IntValue()
	for _, declared := range t.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			number = int(declared.ContainerPort)
		}
	}
	if number <= 0 {
		return "", fmt.Errorf("the container has no port named %q", port.String())
	}
	// Go would take an empty host for this machine.
	if host = cmp.Or(host, t.IP); host == "" {
		return "", errors.New("the pod has no IP address")
	}
	return net.JoinHostPort(host, strconv.Itoa(number)), nil
}

// text makes output fit for an event.
func text(output []byte) string {
	return strings.ToValidUTF8(string(output[:min(len(output), maxOutput)]), "\uFFFD")
}
