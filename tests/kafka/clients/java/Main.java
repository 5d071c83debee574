import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.FutureTask;

/** Drives Apache Kafka's own clients and tools, by the commands of lab/clients.py and lab/java.py. */
public final class Main {
    private record Running(Job job, FutureTask<Object> outcome) {}

    private final Map<String, Running> background = new HashMap<>();
    private final Map<String, Steps.Handle> handles = new HashMap<>();

    private Main() {}

    public static void main(String[] arguments) throws IOException {
        PrintStream replies = System.out;
        // Some login modules print, which would pass for a reply.
        System.setOut(System.err);
        var json = new ObjectMapper();
        var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var main = new Main();
        for (String line; (line = commands.readLine()) != null; ) {
            Map<String, Object> reply;
            try {
                reply = Collections.singletonMap("result", main.obey(new Command(json.readTree(line))));
            } catch (Exception error) {
                error.printStackTrace();
                reply = Map.of("error", describe(error));
            }
            replies.writeBytes(json.writeValueAsBytes(reply));
            replies.println();
        }
    }

    private Object obey(Command command) throws Exception {
        String name = command.text("name");
        return switch (command.text("op")) {
            case "produce" -> start(new Produce(command), command);
            case "consume" -> start(new Consume(command), command);
            case "progress" -> progress(background.get(name));
            case "positions" -> ((Consume) background.get(name).job).positions;
            case "finish" -> finish(background.remove(name));
            case "open_producer" -> handles.put(name, Steps.producer(command));
            case "open_consumer" -> handles.put(name, Steps.consumer(command));
            case "step" -> handles.get(name).take(command);
            case "tool" -> Administer.runTool(name, command.texts("arguments"));
            case "move_leaders" -> Administer.moveLeaders(command);
            default -> throw new IllegalArgumentException(command.text("op"));
        };
    }

    private Object start(Job job, Command command) throws Exception {
        if (command.text("background").isEmpty()) {
            return job.call();
        }
        var outcome = new FutureTask<>(job);
        background.put(command.text("background"), new Running(job, outcome));
        new Thread(outcome).start();
        return null;
    }

    private static int progress(Running running) throws Exception {
        if (running.outcome.isDone()) {
            running.outcome.get();
        }
        return running.job.progress();
    }

    private static Object finish(Running running) throws Exception {
        running.job.finishing = true;
        return running.outcome.get();
    }

    private static String describe(Throwable error) {
        String own = error.getClass().getSimpleName() + ": " + error.getMessage();
        return error.getCause() == null ? own : own + "; caused by " + describe(error.getCause());
    }
}
