// Drives franz-go or sarama, by the commands of lab/clients.py.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"
)

type work func(context.Context, *job) (any, error)

var libraries = map[string]map[string]work{
	"franz-go": {"produce": franzProduce, "consume": franzConsume},
	"sarama":   {"produce": saramaProduce, "consume": saramaConsume},
}

func main() {
	commands, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for commands.More() {
		next := newJob()
		if err := commands.Decode(&next.command); err != nil {
			log.Fatal(err)
		}
		result, err := obey(libraries[os.Args[1]], next)
		reply := map[string]any{"result": result}
		if err != nil {
			reply = map[string]any{"error": err.Error()}
		}
		if err := replies.Encode(reply); err != nil {
			log.Fatal(err)
		}
	}
}

func obey(library map[string]work, j *job) (any, error) {
	do, known := library[j.Op]
	if !known || j.Count < 0 {
		return nil, fmt.Errorf("the Go clients only produce or consume a given count")
	}
	for name := range j.Properties {
		if name != "acks" && name != "client.id" {
			return nil, fmt.Errorf("the Go clients do not take %s", name)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(j.Timeout*float64(time.Second)))
	defer cancel()
	return do(ctx, j)
}
