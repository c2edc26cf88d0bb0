using System.Runtime.CompilerServices;

namespace GpuEvent.Tests;

internal sealed class SkipException(string reason) : Exception(reason);

internal static class Assert
{
    public static void True(bool condition, object? detail = null, [CallerArgumentExpression(nameof(condition))] string text = "")
    {
        if (!condition)
        {
            throw new InvalidOperationException($"not true: {text} {detail}");
        }
    }

    public static void Equal<T>(T expected, T actual, [CallerArgumentExpression(nameof(actual))] string text = "") =>
        True(EqualityComparer<T>.Default.Equals(expected, actual), $"is {actual}, not {expected}", text);

    public static void Contains(string part, string text) => True(text.Contains(part, StringComparison.Ordinal), $"{part} in: {text}");

    public static T Throws<T>(Action action, [CallerArgumentExpression(nameof(action))] string text = "")
        where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            return error;
        }
        throw new InvalidOperationException($"no {typeof(T).Name} from {text}");
    }

    public static CudaException Fails(GpuStatus status, Action action, [CallerArgumentExpression(nameof(action))] string text = "")
    {
        CudaException error = Throws<CudaException>(action, text);
        True(error.Status == status && error.Message.Length > 0, $"gave {error.Status}, not {status}: {error.Message}", text);
        return error;
    }

    /// <summary>The task's result or failure, for use inside <see cref="Throws"/>.</summary>
    public static void Await(Task task) => task.WaitAsync(Target.Patience).GetAwaiter().GetResult();

    public static void SkipUnless(bool condition, string reason)
    {
        if (!condition)
        {
            throw new SkipException(reason);
        }
    }
}
