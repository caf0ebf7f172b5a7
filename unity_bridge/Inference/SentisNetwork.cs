using System;
using System.Collections.Generic;
using System.Linq;
using Unity.Collections;
#if DUPLEX_INFERENCE_ENGINE
using Unity.InferenceEngine;
#else
using Unity.Sentis;
#endif

namespace Duplex
{
    /// <summary>Runs a model on the CPU, where a network this small is done before a GPU could answer.</summary>
    public sealed class SentisNetwork : INetwork, IDisposable
    {
        readonly Worker worker;
        readonly Dictionary<Port, Input> inputs;

        public SentisNetwork(ModelAsset asset, Manifest cast)
        {
            if (asset == null)
                throw new CastException("There is no model. Assign the .onnx that duplex export wrote.");
            var model = ModelLoader.Load(asset);
            cast.CheckInputs(model.inputs.ToDictionary(i => i.name, i => i.shape.ToIntArray().Skip(1).ToArray()));
            inputs = cast.Inputs.ToDictionary(port => port, port => new Input(port));
            worker = new Worker(model, BackendType.CPU);
        }

        public void SetInput(Port port, float[] rows, int count) =>
            worker.SetInput(port.Name, inputs[port].Fill(rows, count));

        public void Run() => worker.Schedule();

        public void GetOutput(Port port, float[] rows, int count)
        {
            var output = worker.PeekOutput(port.Name); // the worker owns it
            output.CompleteAllPendingOperations();
            if (output is Tensor<int> choices)
                for (var i = 0; i < count * port.Size; i++)
                    rows[i] = choices[i];
            else
                NativeArray<float>.Copy(((Tensor<float>)output).AsReadOnlyNativeArray(), rows, count * port.Size);
        }

        public void Dispose()
        {
            worker.Dispose();
            foreach (var input in inputs.Values)
                input.Dispose();
        }

        /// <summary>A tensor that is reshaped to each batch, and replaced only to grow.</summary>
        sealed class Input : IDisposable
        {
            readonly int[] shape;
            Tensor<float> tensor;
            int capacity;

            public Input(Port port) => shape = new[] { 0 }.Concat(port.Shape).ToArray();

            public Tensor<float> Fill(float[] rows, int count)
            {
                if (rows.Length > capacity)
                {
                    Dispose();
                    capacity = rows.Length;
                    tensor = new Tensor<float>(new TensorShape(capacity));
                }
                shape[0] = count;
                tensor.Reshape(new TensorShape(shape));
                tensor.Upload(rows);
                tensor.CompleteAllPendingOperations(); // the upload is a job that reads `rows` in place
                return tensor;
            }

            public void Dispose() => tensor?.Dispose();
        }
    }
}
