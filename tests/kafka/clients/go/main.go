// Drives franz-go or sarama, by the commands of lab/clients.py.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"time"
)

type work func(context.Context, *job) (any, error)

var libraries = map[string]map[string]work{
	"franz-go": {"produce": franzProduce, "consume": franzConsume, "delete_topic": franzDeleteTopic},
	"sarama":   {"produce": saramaProduce, "consume": saramaConsume},
}

// The jobs in the background, by name.
var background = map[string]running{}

type running struct {
	job    *job
	finish func() (any, error)
}

func main() {
	commands, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for commands.More() {
		next := newJob()
		if err := commands.Decode(&next.command); err != nil {
			log.Fatal(err)
		}
		result, err := obey(os.Args[1], next)
		reply := map[string]any{"result": result}
		if err != nil {
			reply = map[string]any{"error": err.Error()}
		}
		if err := replies.Encode(reply); err != nil {
			log.Fatal(err)
		}
	}
}

func obey(library string, j *job) (any, error) {
	switch j.Op {
	case "progress":
		return background[j.Name].job.progress(), nil
	case "finish":
		defer delete(background, j.Name)
		return background[j.Name].finish()
	}
	do, known := libraries[library][j.Op]
	if !known || (j.Count < 0 && (library != "franz-go" || j.Op != "produce")) {
		return nil, fmt.Errorf("%s cannot %s with a count of %d", library, j.Op, j.Count)
	}
	for name := range j.Properties {
		if name != "acks" && name != "client.id" && (library != "franz-go" || !slices.Contains(securityProperties, name)) {
			return nil, fmt.Errorf("%s does not take %s", library, name)
		}
	}
	finish := start(do, j)
	if j.Background == "" {
		return finish()
	}
	background[j.Background] = running{j, func() (any, error) {
		j.finishing.Store(true)
		return finish()
	}}
	return nil, nil
}

// start begins a job. The function that it returns awaits the outcome, and cancels the job at its timeout.
func start(do work, j *job) func() (any, error) {
	ctx, cancel := context.WithCancel(context.Background())
	var result any
	ended := make(chan error)
	go func() {
		var err error
		result, err = do(ctx, j)
		ended <- err
	}()
	return func() (any, error) {
		defer cancel()
		defer time.AfterFunc(time.Duration(j.Timeout*float64(time.Second)), cancel).Stop()
		err := <-ended
		return result, err
	}
}
