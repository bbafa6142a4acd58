package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"
)

const serverEnv = "BENCH_SERVER"

type serverSpec struct {
	Server          string
	Catalog         catalog
	Issuer, Profile string
	Stdio           bool
}

type usage struct {
	CPU       time.Duration // user and system
	PeakBytes int64         // resident
	HeldBytes int64         // the heap and stacks that are in use after a collection
}

// A process is a server. It prints its address, then its usage for each line of
// input, and exits when the input ends.
type process struct {
	addr    string
	command *exec.Cmd
	ask     io.WriteCloser
	answers *json.Decoder
	log     *os.File
}

func startServer(program string, spec serverSpec, cores string) (*process, error) {
	encoded, specErr := json.Marshal(spec)
	// Audit records go to a real file.
	log, logErr := os.CreateTemp("", "bench-log")
	if err := errors.Join(specErr, logErr); err != nil {
		return nil, err
	}
	p := &process{command: exec.Command("taskset", "-c", cores, program), log: log}
	p.command.Env, p.command.Stderr = append(os.Environ(), serverEnv+"="+string(encoded)), log
	ask, askErr := p.command.StdinPipe()
	answers, answersErr := p.command.StdoutPipe()
	if err := errors.Join(askErr, answersErr, os.Remove(log.Name()), p.command.Start()); err != nil {
		return nil, err
	}
	p.ask, p.answers = ask, json.NewDecoder(answers)
	if err := p.answers.Decode(&p.addr); err != nil {
		said, _ := io.ReadAll(io.NewSectionReader(log, 0, 4096))
		p.stop()
		return nil, fmt.Errorf("the server did not start: %s", said)
	}
	return p, nil
}

// collect asks for HeldBytes too. The CPU that this takes shows in the next answer.
const collect = "collect"

func (p *process) usage(how string) (u usage, err error) {
	if _, err := io.WriteString(p.ask, how+"\n"); err != nil {
		return u, err
	}
	err = p.answers.Decode(&u)
	return u, err
}

func (p *process) stop() {
	_ = errors.Join(p.ask.Close(), p.command.Wait(), p.log.Close())
}

// serve is the other side of a process.
func serve() error {
	var spec serverSpec
	if err := json.Unmarshal([]byte(os.Getenv(serverEnv)), &spec); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if err := startServing(spec, listener); err != nil {
		return err
	}
	if spec.Profile != "" {
		file, err := os.Create(spec.Profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	out := json.NewEncoder(os.Stdout)
	err = out.Encode(listener.Addr().String())
	for lines := bufio.NewScanner(os.Stdin); err == nil && lines.Scan(); {
		var u usage
		if u, err = ownUsage(); err == nil {
			if lines.Text() == collect {
				u.HeldBytes = heldBytes()
			}
			err = out.Encode(u)
		}
	}
	return err
}

func ownUsage() (usage, error) {
	var rusage syscall.Rusage
	cpuErr := syscall.Getrusage(syscall.RUSAGE_SELF, &rusage)
	// Rusage's own peak would include the parent's, from before the exec.
	status, statusErr := os.ReadFile("/proc/self/status")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, peakErr := fmt.Sscan(peak, &kibibytes)
	return usage{CPU: time.Duration(rusage.Utime.Nano() + rusage.Stime.Nano()), PeakBytes: kibibytes << 10}, errors.Join(cpuErr, statusErr, peakErr)
}

func heldBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}
