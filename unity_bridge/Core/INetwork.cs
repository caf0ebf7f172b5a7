namespace Duplex
{
    /// <summary>Whatever runs the model. Each array holds `count` NPCs' rows, and may have room for more.</summary>
    public interface INetwork
    {
        void SetInput(Port port, float[] rows, int count);
        void Run();
        void GetOutput(Port port, float[] rows, int count);
    }
}
