import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;

/** A produce or consume command, which may run in the background. */
abstract class Job implements Callable<Object> {
    final Command command;
    final Map<String, Integer> errors = new ConcurrentHashMap<>();
    volatile boolean finishing;
    private final long started = System.nanoTime();

    Job(Command command) {
        this.command = command;
    }

    abstract int progress();

    long elapsedMillis() {
        return (System.nanoTime() - started) / 1_000_000;
    }

    int timeoutMillis() {
        return command.number("timeout") * 1000;
    }

    void count(Throwable error) {
        System.err.println(error);
        if (error.getCause() == null) {
            errors.merge(error.getClass().getSimpleName(), 1, Integer::sum);
        } else {
            count(error.getCause());
        }
    }
}
